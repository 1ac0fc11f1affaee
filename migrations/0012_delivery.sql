-- +goose Up

-- A key's calls are numbered without gaps, so their count is the last number and any page is one index range.
CREATE TABLE call_numbers (
    key_id        identifier NOT NULL,
    number        bigint NOT NULL,
    invocation_id identifier NOT NULL,
    PRIMARY KEY (key_id, number)
);
INSERT INTO call_numbers
    SELECT key_id, row_number() OVER (PARTITION BY key_id ORDER BY created_at, id), id
    FROM invocations WHERE key_id IS NOT NULL;

-- A key's children are numbered in the same way.
ALTER TABLE agent_keys ADD child_number bigint;
UPDATE agent_keys SET child_number = numbered.number
    FROM (SELECT id, row_number() OVER (PARTITION BY parent_id ORDER BY id) AS number
        FROM agent_keys WHERE parent_id <> '') numbered
    WHERE agent_keys.id = numbered.id;
CREATE UNIQUE INDEX agent_keys_by_child_number ON agent_keys (parent_id, child_number) WHERE child_number IS NOT NULL;

-- A call with no idempotency key whose answer has not been sent. An identical request joins it if its caller has gone.
CREATE TABLE awaited_calls (
    invocation_id identifier PRIMARY KEY,
    key_id        identifier NOT NULL,
    request_hash  identifier NOT NULL,
    -- The latest request that waited for the call, and the process that holds it. That is empty once it has left.
    request_id    identifier NOT NULL,
    process       identifier NOT NULL
);
CREATE INDEX awaited_calls_by_request ON awaited_calls (process, key_id, request_hash, invocation_id);

-- A process holds an advisory lock on its name while it is connected, so its death shows at once.
-- +goose StatementBegin
CREATE FUNCTION process_connected(process text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF NOT pg_try_advisory_lock_shared(hashtextextended(process, 0)) THEN
        RETURN true;
    END IF;
    PERFORM pg_advisory_unlock_shared(hashtextextended(process, 0));
    RETURN false;
END $$;
-- +goose StatementEnd

-- A full provider is shared among accounts. Neither index names status, so starting a call still updates no index.
CREATE INDEX invocations_waiting_by_account ON invocations (account_id, provider, turn) WHERE waiting;
CREATE INDEX invocations_not_waiting ON invocations (provider) WHERE finished_at IS NULL AND NOT waiting;

-- Takes slots, or frees them if change is negative, and returns how many are taken. A batch decides without the
-- provider's lock, so this fails the batch if another has taken the slots since.
-- +goose StatementBegin
CREATE FUNCTION change_slots(name text, change bigint, capacity bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    taken bigint;
BEGIN
    UPDATE provider_slots SET running = running + change WHERE provider = name RETURNING running INTO STRICT taken;
    IF change > 0 AND taken > capacity THEN
        RAISE check_violation USING CONSTRAINT = 'provider_capacity',
            MESSAGE = 'another process took the provider''s last slots, so this batch will be decided again';
    END IF;
    RETURN taken;
END $$;
-- +goose StatementEnd
