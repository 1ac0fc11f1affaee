-- +goose Up

-- Each posting from the chain names its payment, so that a payment cannot be booked both as a call's and as a deposit.
ALTER TABLE postings ADD COLUMN payment_id identifier;
ALTER TABLE postings DISABLE TRIGGER postings_append_only;
-- A payment that was booked twice keeps both postings, and the audit goes on reporting it.
UPDATE postings SET payment_id = CASE WHEN place = 1 AND paid_by IS NOT NULL THEN paid_by ELSE 'unmatched:' || id END
FROM (
    SELECT posting, paid_by, row_number() OVER (PARTITION BY paid_by ORDER BY posting) AS place FROM (
        SELECT posted.id AS posting, coalesce(deposits.payment_id, nullif(call.payment_id, '')) AS paid_by
        FROM postings posted
        LEFT JOIN deposits ON deposits.id = reference
        LEFT JOIN invocations call ON call.id = reference
        WHERE debit = 'chain') matched
) placed WHERE id = posting;
ALTER TABLE postings ENABLE TRIGGER postings_append_only;
ALTER TABLE postings ADD CONSTRAINT postings_payment CHECK ((debit = 'chain') = (payment_id IS NOT NULL));
CREATE UNIQUE INDEX postings_payment_once ON postings (payment_id) WHERE payment_id IS NOT NULL;

ALTER TABLE payments
    -- A facilitator's refusal is no longer held against a payer.
    DROP COLUMN refused_at,
    -- Its payer had credit that covered it, so the authorization only proved who the payer is.
    ADD COLUMN from_credit boolean NOT NULL DEFAULT false,
    -- It is settled before its call runs, because settling had been failing.
    ADD COLUMN upfront     boolean NOT NULL DEFAULT false,
    ADD COLUMN replaced    boolean NOT NULL DEFAULT false,
    -- A hash of what the request had that the chain does not show. It lets a caller with no key repeat from any address.
    ADD COLUMN repeat_hash text NOT NULL DEFAULT '',
    -- A hash of that caller's idempotency key, by which a new signature of the same payer finds the call.
    ADD COLUMN idempotency_hash text NOT NULL DEFAULT '';
CREATE INDEX payments_by_idempotency ON payments (payer, idempotency_hash) WHERE idempotency_hash <> '';
UPDATE payments SET replaced = true WHERE status = 'released' AND detail = 'another authorization replaced it';
CREATE INDEX payments_upfront ON payments (slot) WHERE upfront;

-- Each part of taking a payment that is failing now, through no payer's doing.
CREATE TABLE payment_outages (
    part         text PRIMARY KEY CHECK (part IN ('chain', 'verify', 'settle')),
    cause        text NOT NULL,
    since        timestamptz NOT NULL,
    closed_until timestamptz NOT NULL
);

-- The child key that a parent made under an idempotency key.
CREATE TABLE child_key_requests (
    parent_id       identifier NOT NULL REFERENCES agent_keys,
    idempotency_key identifier NOT NULL,
    key_id          identifier NOT NULL REFERENCES agent_keys,
    PRIMARY KEY (parent_id, idempotency_key)
);

-- Requests under one idempotency key share a row. It has a keyed hash of their input, and counts those still running.
ALTER TABLE free_calls
    ADD COLUMN input_hash text NOT NULL DEFAULT '',
    ADD COLUMN holders    integer NOT NULL DEFAULT 1;
