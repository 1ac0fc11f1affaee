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
