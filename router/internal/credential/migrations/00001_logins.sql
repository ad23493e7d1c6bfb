-- +goose Up
CREATE TABLE logins (
    node         TEXT PRIMARY KEY,
    sealed       BYTEA NOT NULL,
    -- revision is random, and new with every new token.
    revision     TEXT NOT NULL,
    -- One replica at a time may spend the refresh token, until this time.
    leased_until BIGINT NOT NULL
);
