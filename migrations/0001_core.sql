-- +goose Up

-- Ids sort by bytes on every server, so that lock order and time order do not depend on a locale.
CREATE DOMAIN identifier AS text COLLATE "C";

-- Rules on one column are domains: PostgreSQL keeps those compiled, while it parses a table's for every statement.
CREATE DOMAIN dollars AS numeric(20,6) CHECK (VALUE >= 0);
CREATE DOMAIN tally AS bigint CHECK (VALUE >= 0);
CREATE DOMAIN call_source AS text CHECK (VALUE IN ('wallet', 'x402', 'free_tier'));
CREATE DOMAIN call_mode AS text CHECK (VALUE IN ('queued', 'attached'));
CREATE DOMAIN call_status AS text
    CHECK (VALUE IN ('authorized', 'running', 'succeeded', 'failed', 'timed_out', 'unknown', 'manual_review'));
CREATE DOMAIN bill_status AS text CHECK (VALUE IN ('authorized', 'settled', 'released'));

CREATE TABLE installation (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- Names this database's queue, so that two gateways can share a Redis.
    id          uuid NOT NULL DEFAULT gen_random_uuid(),
    -- Zero except in tests.
    clock_shift interval NOT NULL DEFAULT '0',
    -- The network of the first payment received, and whether its money was free. The two kinds never mix.
    network     text,
    test_money  boolean
);
INSERT INTO installation DEFAULT VALUES;

-- The one clock that days and deadlines follow.
-- +goose StatementBegin
CREATE FUNCTION agentpay_now() RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT clock_timestamp() + clock_shift FROM installation WHERE only_row);
END $$;
-- +goose StatementEnd

CREATE TABLE users (
    id            identifier PRIMARY KEY,
    email         text NOT NULL UNIQUE,
    password_hash text NOT NULL DEFAULT '',
    operator      boolean NOT NULL DEFAULT false,
    created_at    timestamptz NOT NULL DEFAULT agentpay_now()
);

-- Every change to an account's money, keys or limits locks its row here first.
CREATE TABLE accounts (
    id               identifier PRIMARY KEY,
    name             text NOT NULL UNIQUE,
    main_balance     dollars NOT NULL DEFAULT 0,
    -- Counters behind the account-wide limits on calls.
    open_calls       tally NOT NULL DEFAULT 0,
    open_input_bytes tally NOT NULL DEFAULT 0,
    uncharged_minute timestamptz NOT NULL DEFAULT 'epoch',
    uncharged_calls  integer NOT NULL DEFAULT 0,
    loss_day         timestamptz NOT NULL DEFAULT 'epoch',
    loss             dollars NOT NULL DEFAULT 0,
    created_at       timestamptz NOT NULL DEFAULT agentpay_now()
) WITH (fillfactor = 50);

CREATE TABLE memberships (
    account_id identifier NOT NULL REFERENCES accounts,
    user_id    identifier NOT NULL REFERENCES users,
    role       text NOT NULL CHECK (role IN ('owner', 'member', 'viewer')),
    PRIMARY KEY (account_id, user_id)
);

CREATE TABLE wallets (
    id         identifier PRIMARY KEY,
    account_id identifier NOT NULL REFERENCES accounts,
    name       text NOT NULL,
    frozen     boolean NOT NULL DEFAULT false,
    available  dollars NOT NULL DEFAULT 0,
    held       dollars NOT NULL DEFAULT 0,
    -- How many postings name this wallet. They are numbered without gaps, so any page of them is one index range.
    lines      bigint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT agentpay_now(),
    UNIQUE (account_id, id)
) WITH (fillfactor = 50);

-- Postings and invocations have no foreign keys, whose checks were a tenth of a call's cost. Nothing that they
-- name is ever deleted, and the audit looks for orphans.
CREATE TABLE postings (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- What caused the posting, and its place among that cause's postings. A hold is leg 0 and its closing
    -- starts at leg 1, so the unique index below refuses a second hold, a second closing and a second credit.
    reference       identifier NOT NULL,
    leg             smallint NOT NULL,
    type            text NOT NULL,
    debit           text NOT NULL,
    credit          text NOT NULL,
    amount          dollars NOT NULL CHECK (amount > 0),
    account_id      identifier NOT NULL,
    wallet_id       identifier,
    line            bigint,
    available_after dollars,
    held_after      dollars,
    created_at      timestamptz NOT NULL,
    CONSTRAINT postings_once UNIQUE (reference, leg),
    UNIQUE (wallet_id, line),
    CONSTRAINT postings_direction CHECK (type || ' ' || debit || ' ' || credit IN (
        'account_credit grants main',
        'account_debit main grants',
        'refund revenue main',
        'transfer_credit main available',
        'transfer_debit available main',
        'deposit_credit chain available',
        'call_payment chain revenue',
        'reservation_hold available held',
        'reservation_release held available',
        'settlement_debit held revenue')),
    CONSTRAINT postings_wallet CHECK (num_nonnulls(wallet_id, line, available_after, held_after) =
        CASE WHEN type IN ('account_credit', 'account_debit', 'refund', 'call_payment') THEN 0 ELSE 4 END)
);

-- +goose StatementBegin
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '%', TG_ARGV[0] USING ERRCODE = 'integrity_constraint_violation';
END $$;
-- +goose StatementEnd

CREATE TRIGGER postings_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON postings
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change('postings are append-only: correct one with a new posting');

CREATE TABLE agent_keys (
    id           identifier PRIMARY KEY,
    account_id   identifier NOT NULL,
    wallet_id    identifier NOT NULL,
    name         text NOT NULL,
    secret_hash  identifier NOT NULL UNIQUE,
    fingerprint  text NOT NULL,
    status       text NOT NULL CHECK (status IN ('active', 'paused', 'revoked')),
    -- NULL means every capability, and no limit.
    capabilities jsonb,
    daily_limit  dollars,
    max_charge   dollars,
    created_at   timestamptz NOT NULL DEFAULT agentpay_now(),
    FOREIGN KEY (account_id, wallet_id) REFERENCES wallets (account_id, id)
);
CREATE INDEX agent_keys_by_account ON agent_keys (account_id);

-- Holds of open calls plus charges of finished ones. A period is a UTC day such as '2026-01-31'.
CREATE TABLE key_spend (
    key_id identifier NOT NULL REFERENCES agent_keys,
    period identifier NOT NULL,
    amount dollars NOT NULL,
    PRIMARY KEY (key_id, period)
) WITH (fillfactor = 50);

-- The row is the job: Redis only wakes a worker to look at it.
CREATE TABLE invocations (
    id              identifier PRIMARY KEY,
    source          call_source NOT NULL,
    mode            call_mode NOT NULL,
    -- A call from a keyless door has none of these three.
    account_id      identifier,
    key_id          identifier,
    wallet_id       identifier,
    scope           identifier NOT NULL,
    idempotency_key identifier NOT NULL,
    request_hash    text NOT NULL,
    request_id      text NOT NULL,
    endpoint        text NOT NULL,
    input_id        identifier NOT NULL,
    input_bytes     integer NOT NULL,
    -- The price and the tightened parameters as quoted, in the capability's own form.
    terms           json NOT NULL,
    timeout_sec     integer NOT NULL,
    repeatable      boolean NOT NULL,
    max_charge      dollars,
    reserved        dollars NOT NULL,
    payment_id      identifier NOT NULL,
    created_at      timestamptz NOT NULL,
    start_by        timestamptz NOT NULL,

    status          call_status NOT NULL,
    waiting         boolean NOT NULL,
    provider        identifier NOT NULL,
    fallbacks       json,
    -- The process that runs the call, and the token that fences out any earlier one.
    owner           identifier NOT NULL,
    attempt         identifier NOT NULL,
    interruptions   integer NOT NULL,
    -- The provider's handle for work that goes on there. Between polls there is no attempt, and queued_at is the next.
    job             text NOT NULL,
    queued_at       timestamptz NOT NULL,
    started_at      timestamptz,
    deadline_at     timestamptz NOT NULL,
    finished_at     timestamptz,

    billing         bill_status NOT NULL,
    charged         dollars NOT NULL,
    refunded        dollars NOT NULL,
    -- The part of the price that limits, funds or a failed payment kept us from charging.
    loss            dollars NOT NULL,
    upstream_cost   dollars,
    -- What was used, and the limit that kept the charge below its price, if one did.
    bill            json,
    capped_by       text NOT NULL,
    result_id       identifier NOT NULL,
    error_code      text NOT NULL,
    error_message   text NOT NULL,

    UNIQUE (scope, idempotency_key),
    CONSTRAINT invocations_payer CHECK (source <> 'wallet' OR num_nonnulls(account_id, key_id, wallet_id) = 3),
    CONSTRAINT invocations_amounts CHECK (reserved <= max_charge AND charged <= max_charge AND refunded <= charged)
) WITH (fillfactor = 80);
CREATE INDEX invocations_by_key ON invocations (key_id, id);
-- No index names status, so that starting a call updates no index.
CREATE INDEX invocations_open ON invocations (created_at) WHERE finished_at IS NULL;
CREATE INDEX invocations_waiting ON invocations (provider, id) WHERE waiting;

-- Anyone can submit an x402 authorization, so its money may still arrive after we have given it up.
CREATE TRIGGER invocations_end_once AFTER UPDATE ON invocations FOR EACH ROW
    WHEN (OLD.billing <> 'authorized' AND (NEW.billing <> OLD.billing OR NEW.charged <> OLD.charged)
        AND (OLD.source, OLD.billing, NEW.billing) <> ('x402', 'released', 'settled'))
    EXECUTE FUNCTION refuse_change('the bill of a call is closed once');

-- Inputs and results. They stand apart so that a step never copies them and retention is one DELETE.
CREATE TABLE payloads (
    id         identifier PRIMARY KEY,
    body       bytea NOT NULL,
    created_at timestamptz NOT NULL
);

-- Calls now running on each provider, across all workers, and its failures in a row.
CREATE TABLE provider_slots (
    provider   identifier PRIMARY KEY,
    running    tally NOT NULL DEFAULT 0,
    failures   tally NOT NULL DEFAULT 0,
    rest_until timestamptz NOT NULL DEFAULT 'epoch'
) WITH (fillfactor = 10);

CREATE TABLE heartbeats (
    process identifier PRIMARY KEY,
    beat_at timestamptz NOT NULL
);
