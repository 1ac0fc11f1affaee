-- +goose Up

ALTER TABLE installation ADD open_signup boolean NOT NULL DEFAULT false;

-- Secrets that must be read again, sealed under secret_key.
CREATE TABLE keyring (
    name   identifier PRIMARY KEY,
    sealed bytea NOT NULL
);

ALTER TABLE users
    ADD totp boolean NOT NULL DEFAULT false,
    -- The time step of the last code taken, so that no code works twice.
    ADD totp_step bigint NOT NULL DEFAULT 0;
CREATE INDEX memberships_by_user ON memberships (user_id);

CREATE TABLE recovery_codes (
    user_id   identifier NOT NULL REFERENCES users,
    code_hash identifier NOT NULL,
    PRIMARY KEY (user_id, code_hash)
);

-- A browser's session, a sign-in that waits for its code, or a management token.
CREATE TABLE sessions (
    id          identifier PRIMARY KEY,
    user_id     identifier NOT NULL REFERENCES users,
    kind        text NOT NULL CHECK (kind IN ('browser', 'second_step', 'token')),
    name        text NOT NULL,
    secret_hash identifier NOT NULL UNIQUE,
    created_at  timestamptz NOT NULL,
    expires_at  timestamptz NOT NULL
);
CREATE INDEX sessions_by_user ON sessions (user_id);

CREATE TABLE links (
    id          identifier PRIMARY KEY,
    purpose     text NOT NULL CHECK (purpose IN ('setup', 'invitation', 'reset', 'sign_in')),
    secret_hash identifier NOT NULL UNIQUE,
    email       text NOT NULL,
    -- An invitation with no account founds one.
    account_id  identifier NOT NULL,
    role        text NOT NULL,
    operator    boolean NOT NULL,
    invited_by  identifier NOT NULL,
    expires_at  timestamptz NOT NULL
);

CREATE TABLE attempts (
    bucket  identifier PRIMARY KEY,
    count   integer NOT NULL,
    ends_at timestamptz NOT NULL
);

-- A wallet's frozen is its own freeze or its account's, so that a call reads one column.
ALTER TABLE accounts ADD frozen boolean NOT NULL DEFAULT false;
ALTER TABLE wallets ADD frozen_itself boolean NOT NULL DEFAULT false;
UPDATE wallets SET frozen_itself = frozen;

-- The credits and debits for which money changed hands. The others are promotional.
CREATE TABLE paid_adjustments (reference identifier PRIMARY KEY);

-- Who changed what. A line is written before its change, so that a crash cannot hide one.
CREATE TABLE changes (
    id           identifier PRIMARY KEY,
    actor        text NOT NULL,
    account_id   identifier NOT NULL,
    summary      text NOT NULL,
    -- A request that comes again finds its line here, and what it was answered.
    once         identifier UNIQUE,
    request_hash text NOT NULL,
    done         boolean NOT NULL,
    location     text NOT NULL,
    reply        text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT agentpay_now()
);
CREATE INDEX changes_by_account ON changes (account_id, id);

-- What the dashboard has set over the settings file. Empty text sets nothing.
CREATE TABLE overrides (
    capability     identifier PRIMARY KEY,
    price          text NOT NULL,
    markup_percent text NOT NULL,
    availability   text NOT NULL
);

CREATE TABLE latest_audit (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    report   json NOT NULL,
    ran_at   timestamptz NOT NULL
);

-- Finished calls, summed by the UTC day of their hold. A commit appends to the log, which has no index to keep,
-- and a chore folds that into the sums. Those with no account are the sums of all accounts.
CREATE TABLE usage_log (
    account_id identifier NOT NULL,
    day        identifier NOT NULL,
    key_id     identifier NOT NULL,
    endpoint   identifier NOT NULL,
    provider   identifier NOT NULL,
    source     identifier NOT NULL,
    calls      bigint NOT NULL,
    failed     bigint NOT NULL,
    -- The calls whose upstream cost is known.
    costed     bigint NOT NULL,
    charged    numeric(20,6) NOT NULL,
    refunded   numeric(20,6) NOT NULL,
    cost       numeric(20,6) NOT NULL,
    loss       numeric(20,6) NOT NULL
);
CREATE TABLE usage_sums (LIKE usage_log, PRIMARY KEY (account_id, day, key_id, endpoint, provider, source)) WITH (fillfactor = 70);
CREATE VIEW usage AS
    SELECT * FROM usage_sums UNION ALL SELECT * FROM usage_log UNION ALL
    SELECT ''::identifier, day, ''::identifier, endpoint, provider, source, calls, failed, costed, charged, refunded, cost, loss FROM usage_log;
INSERT INTO usage_log
    SELECT account_id, to_char(created_at AT TIME ZONE 'UTC', 'YYYY-MM-DD'), key_id, endpoint, provider, source, count(*),
        count(*) FILTER (WHERE billing = 'released'), count(upstream_cost), sum(charged), sum(refunded), coalesce(sum(upstream_cost), 0), sum(loss)
    FROM invocations WHERE finished_at IS NOT NULL GROUP BY 1, 2, 3, 4, 5, 6;

DROP INDEX invocations_by_key;
CREATE INDEX invocations_by_key ON invocations (key_id, created_at);
CREATE INDEX invocations_by_account ON invocations (account_id, endpoint, created_at);
CREATE INDEX invocations_troubled ON invocations (account_id, created_at) WHERE error_code <> '';
CREATE INDEX invocations_in_review ON invocations (id) WHERE error_code = 'settlement_unknown' AND refunded = 0;
CREATE INDEX postings_apart_from_calls ON postings (account_id, id) WHERE 'main' IN (debit, credit) OR type = 'deposit_credit';
CREATE INDEX agent_keys_by_fingerprint ON agent_keys (fingerprint);

-- A wallet's last line before a moment. Its lines are in order of time, so halving finds it with no index on that.
-- +goose StatementBegin
CREATE FUNCTION wallet_line_before(wallet text, lines bigint, moment timestamptz) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    low bigint := 0;
    high bigint := lines;
    middle bigint;
BEGIN
    WHILE low < high LOOP
        middle := (low + high + 1) / 2;
        IF (SELECT created_at FROM postings WHERE wallet_id = wallet COLLATE "C" AND line = middle) < moment THEN
            low := middle;
        ELSE
            high := middle - 1;
        END IF;
    END LOOP;
    RETURN low;
END $$;
-- +goose StatementEnd
