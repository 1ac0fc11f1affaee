-- +goose Up

-- One signed authorization from its claim to its end, or a plain transfer that the operator credited.
CREATE TABLE payments (
    id           identifier PRIMARY KEY,
    purpose      text NOT NULL,
    -- The deposit or call that it pays for, and the place there that only one open payment may fill.
    reference    identifier NOT NULL,
    slot         identifier NOT NULL,
    request_hash text NOT NULL,
    -- The work is done before the money is collected.
    on_credit    boolean NOT NULL,
    account_id   identifier NOT NULL REFERENCES accounts,
    wallet_id    identifier NOT NULL REFERENCES wallets,
    key_id       identifier NOT NULL,

    chain_id     bigint NOT NULL,
    asset        bytea NOT NULL,
    payer        bytea NOT NULL,
    nonce        bytea,
    amount       dollars NOT NULL CHECK (amount > 0),
    -- The network, asset and payee that it was claimed under, and its payment header.
    terms        json NOT NULL,
    proof        text NOT NULL,
    valid_before timestamptz NOT NULL,
    first_block  bigint NOT NULL,
    created_at   timestamptz NOT NULL,

    status       text NOT NULL CHECK (status IN ('claimed', 'verified', 'settling', 'review', 'paid', 'released', 'failed')),
    detail       text NOT NULL,
    tries        integer NOT NULL,
    sends        integer NOT NULL,
    send_after   timestamptz NOT NULL,
    refused_at   timestamptz,
    payer_fault  boolean NOT NULL,
    hint         bytea NOT NULL,
    next_block   bigint NOT NULL,
    tx_hash      bytea,
    tx_block     bigint NOT NULL,
    tx_position  integer NOT NULL,
    ended_at     timestamptz,
    -- When the reconciler next looks at it. NULL once nothing more can happen and its purpose has been told.
    due_at       timestamptz,

    CONSTRAINT payments_once UNIQUE (chain_id, asset, payer, nonce),
    CONSTRAINT payments_receipt_once UNIQUE (tx_hash, tx_position, chain_id),
    CONSTRAINT payments_paid_on_receipt CHECK ((status = 'paid') = (tx_hash IS NOT NULL)),
    CONSTRAINT payments_open_are_due CHECK (ended_at IS NOT NULL OR due_at IS NOT NULL)
);
CREATE UNIQUE INDEX payments_slot_once ON payments (slot) WHERE ended_at IS NULL;
CREATE INDEX payments_due ON payments (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX payments_by_payer ON payments (payer, created_at);
CREATE INDEX payments_by_key ON payments (key_id, created_at);
CREATE INDEX payments_lost ON payments (ended_at) WHERE status = 'failed' AND on_credit;

CREATE TRIGGER payments_paid_for_good AFTER UPDATE ON payments FOR EACH ROW
    WHEN (OLD.status = 'paid' AND (NEW.tx_hash, NEW.tx_position, NEW.amount) IS DISTINCT FROM (OLD.tx_hash, OLD.tx_position, OLD.amount))
    EXECUTE FUNCTION refuse_change('a payment keeps its receipt');

CREATE TABLE deposits (
    id              identifier PRIMARY KEY,
    account_id      identifier NOT NULL,
    wallet_id       identifier NOT NULL,
    key_id          identifier NOT NULL,
    idempotency_key identifier,
    amount          dollars NOT NULL CHECK (amount > 0),
    payment_id      identifier UNIQUE REFERENCES payments DEFERRABLE INITIALLY DEFERRED,
    created_at      timestamptz NOT NULL,
    expires_at      timestamptz NOT NULL,
    credited_at     timestamptz CHECK (credited_at IS NULL OR payment_id IS NOT NULL),
    UNIQUE (account_id, idempotency_key),
    FOREIGN KEY (account_id, wallet_id) REFERENCES wallets (account_id, id)
);
CREATE INDEX deposits_by_wallet ON deposits (wallet_id, id);
CREATE INDEX deposits_unpaid ON deposits (key_id, expires_at) WHERE payment_id IS NULL;
