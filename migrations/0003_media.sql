-- +goose Up

-- A generated file in the blob store. Its row is written first, so that a copy which breaks off is still removed.
CREATE TABLE media (
    name       identifier PRIMARY KEY,
    created_at timestamptz NOT NULL
);
CREATE INDEX media_by_age ON media (created_at);
