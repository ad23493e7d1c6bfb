-- +goose Up
CREATE TABLE git_servers (
    name          TEXT PRIMARY KEY,
    -- A Registration as JSON.
    registration  TEXT NOT NULL,
    commit_hash   TEXT NOT NULL,
    registered_at BIGINT NOT NULL
);
