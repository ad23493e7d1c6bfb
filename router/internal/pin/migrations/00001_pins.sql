-- +goose Up
-- Tool names and definitions are bytes, since a node may put anything in them.
CREATE TABLE pin_nodes (
    node     TEXT PRIMARY KEY,
    revision BIGINT NOT NULL
);

CREATE TABLE pin_approved (
    node        TEXT NOT NULL,
    digest      TEXT NOT NULL,
    tool        BYTEA NOT NULL,
    definition  BYTEA NOT NULL,
    approved_at BIGINT NOT NULL,
    PRIMARY KEY (node, digest)
);

CREATE TABLE pin_pending (
    node       TEXT NOT NULL,
    owner      TEXT NOT NULL,
    digest     TEXT NOT NULL,
    tool       BYTEA NOT NULL,
    definition BYTEA NOT NULL,
    seen_at    BIGINT NOT NULL,
    PRIMARY KEY (node, owner, digest)
);
