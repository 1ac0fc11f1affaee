-- +goose Up

-- A guest came in by an account's invitation, which its sender could have opened. So a guest has no claim on their
-- address, and other users may have the same one.
ALTER TABLE users ADD guest boolean NOT NULL DEFAULT false;
UPDATE users SET guest = true WHERE NOT operator AND email NOT IN (SELECT name FROM accounts);
ALTER TABLE users DROP CONSTRAINT users_email_key;
CREATE UNIQUE INDEX users_email_key ON users (email) WHERE NOT guest;
CREATE INDEX users_by_email ON users (email);

ALTER TABLE links
    -- Whom a reset or a sign-in link is for.
    ADD user_id  identifier NOT NULL DEFAULT '',
    -- The management token that made the link, if one did.
    ADD token_id identifier NOT NULL DEFAULT '';
UPDATE links SET user_id = users.id FROM users WHERE users.email = links.email AND purpose IN ('reset', 'sign_in');

-- A reset that is still open ends the old password, and whatever was opened with it since. Nobody knows this hash's.
UPDATE users SET password_hash = '$2a$12$voyveZokbI6W2hF6DrYCQufAbHEDDcD1YN/YGCw.tN7VJGgoSRshy'
    WHERE id IN (SELECT user_id FROM links WHERE purpose = 'reset' AND expires_at > agentpay_now());
DELETE FROM sessions
    WHERE user_id IN (SELECT user_id FROM links WHERE purpose = 'reset' AND expires_at > agentpay_now());

-- The hash of the address whose guesses a bucket counts, so that a reset can empty all of its buckets.
ALTER TABLE attempts ADD subject identifier NOT NULL DEFAULT '';

-- Where running processes serve the dashboard, so that a command can print a link that opens.
CREATE TABLE dashboard_urls (
    url     text PRIMARY KEY,
    seen_at timestamptz NOT NULL
);

-- The reply to a form, which waits for the browser to follow its redirect. Only that browser has the key.
CREATE TABLE form_replies (
    id         identifier PRIMARY KEY,
    status     integer NOT NULL,
    sealed     bytea NOT NULL,
    expires_at timestamptz NOT NULL
);

ALTER TABLE invocations
    -- What a delivered result says, where that is not plain success. It outlives the result.
    ADD verdict text NOT NULL DEFAULT '',
    -- The providers that the call failed on, each with its cause and cost. NULL if there are none.
    ADD failed_attempts json;
CREATE INDEX invocations_with_failed_attempts ON invocations (id) WHERE failed_attempts IS NOT NULL;

-- Earlier calls get their verdicts from the results that are still kept. Escapes are blanked, since jsonb refuses some.
UPDATE invocations SET verdict = coalesce((
    SELECT CASE
        WHEN words ?| ARRAY['flagged', 'block'] THEN 'flagged'
        WHEN words ? 'warn' THEN 'caution'
        WHEN words ? 'unknown' THEN 'inconclusive'
        WHEN words ?| ARRAY['no_flags', 'allow'] THEN 'no_flags'
        ELSE '' END
    FROM payloads,
        CAST(regexp_replace(convert_from(body, 'UTF8'), '\\u[0-9a-fA-F]{4}', '\\u0020', 'g') AS jsonb) result,
        LATERAL (SELECT jsonb_path_query_array(result, '$.status') || jsonb_path_query_array(result, '$.items.status')
            || jsonb_path_query_array(result, '$.action') || jsonb_path_query_array(result, '$.results.action') AS words) said
    WHERE payloads.id = result_id), 'not_kept')
WHERE result_id <> '' AND split_part(endpoint, '.', 1) IN ('threat', 'risk', 'watchlist')
    AND endpoint NOT IN ('threat.build_tool.v1', 'threat.submit_indicator.v1');
UPDATE invocations
    SET verdict = CASE WHEN position('"upstream_status"' IN substring(body FOR 40)) > 0 THEN 'refused' ELSE 'incomplete' END
    FROM payloads WHERE payloads.id = result_id AND endpoint = 'llm.chat.v1' AND substring(body FOR 18) = '{"agentpay_error":';
UPDATE invocations SET verdict = coalesce((
    SELECT CASE
        WHEN finish = 'content_filter' OR empty AND choice #>> '{message,refusal}' <> '' THEN 'refused'
        WHEN finish = 'length' AND empty THEN 'incomplete' END
    FROM payloads,
        CAST(regexp_replace(convert_from(body, 'UTF8'), '\\u[0-9a-fA-F]{4}', '\\u0020', 'g') AS json) result,
        json_extract_path(result, 'choices', '0') choice,
        LATERAL (SELECT choice ->> 'finish_reason' AS finish,
            coalesce(choice #>> '{message,content}', '') = '' AND choice #> '{message,tool_calls,0}' IS NULL AS empty) said
    WHERE payloads.id = result_id), '')
FROM payloads kept WHERE kept.id = result_id AND endpoint = 'llm.chat.v1' AND verdict = ''
    AND encode(kept.body, 'escape') ~ '"(content_filter|length)"|"refusal": *"';

-- Of a provider: the calls that were tried on it, those that failed there, and the failures that it may have billed
-- without saying for how much.
ALTER TABLE usage_log
    ADD tried bigint NOT NULL DEFAULT 0, ADD failed_here bigint NOT NULL DEFAULT 0, ADD uncosted bigint NOT NULL DEFAULT 0;
ALTER TABLE usage_sums
    ADD tried bigint NOT NULL DEFAULT 0, ADD failed_here bigint NOT NULL DEFAULT 0, ADD uncosted bigint NOT NULL DEFAULT 0;
-- An earlier call kept no attempts, so it counts only where it was served.
UPDATE usage_log SET tried = calls - failed;
UPDATE usage_sums SET tried = calls - failed;
CREATE OR REPLACE VIEW usage AS
    SELECT * FROM usage_sums UNION ALL SELECT * FROM usage_log UNION ALL
    SELECT ''::identifier, day, ''::identifier, endpoint, provider, source, calls, failed, costed, charged, refunded, cost,
        loss, tried, failed_here, uncosted FROM usage_log;

-- Requests that were answered with an error, for a few days. One that had no known key has no account.
CREATE TABLE refusals (
    id         identifier PRIMARY KEY,
    request_id identifier NOT NULL,
    account_id identifier NOT NULL,
    key_id     identifier NOT NULL,
    route      text NOT NULL,
    code       text NOT NULL,
    message    text NOT NULL,
    created_at timestamptz NOT NULL
);
CREATE INDEX refusals_by_account ON refusals (account_id, id);
CREATE INDEX refusals_by_request ON refusals (request_id);

-- Most request ids begin with their time, which finds their call. Those of the tool doors are random.
CREATE INDEX invocations_by_random_request ON invocations (request_id) WHERE left(request_id, 4) <> 'req_';

-- The credit that a debit named as the one it undoes. Both are references of postings.
CREATE TABLE undone_credits (
    debit_reference  identifier PRIMARY KEY,
    credit_reference identifier NOT NULL
);
CREATE INDEX undone_credits_by_credit ON undone_credits (credit_reference);
