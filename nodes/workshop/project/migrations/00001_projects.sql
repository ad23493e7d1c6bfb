-- +goose Up
CREATE TABLE workshop_projects (
    id          TEXT PRIMARY KEY, -- random, so that a name used again inherits nothing
    name        TEXT NOT NULL UNIQUE,
    owner       TEXT NOT NULL,
    description TEXT NOT NULL DEFAULT '',
    revision    BIGINT NOT NULL DEFAULT 0, -- rises with every change but those to storage
    stored      BIGINT NOT NULL DEFAULT 0  -- bytes that count against the quota
);

CREATE TABLE workshop_grants (
    project TEXT NOT NULL REFERENCES workshop_projects ON DELETE CASCADE,
    grantee TEXT NOT NULL, -- a caller, or * for everyone
    level   BIGINT NOT NULL, -- 1 run, 2 edit
    PRIMARY KEY (project, grantee)
);

CREATE TABLE workshop_versions (
    project      TEXT NOT NULL REFERENCES workshop_projects ON DELETE CASCADE,
    tool         TEXT NOT NULL,
    version      BIGINT NOT NULL,
    state        TEXT NOT NULL, -- draft, live or retired
    author       TEXT NOT NULL,
    description  TEXT NOT NULL,
    input_schema TEXT NOT NULL,
    calls        TEXT NOT NULL, -- a JSON array of patterns
    code         TEXT NOT NULL,
    PRIMARY KEY (project, tool, version)
);

CREATE TABLE workshop_acceptances (
    project TEXT NOT NULL REFERENCES workshop_projects ON DELETE CASCADE,
    tool    TEXT NOT NULL,
    caller  TEXT NOT NULL,
    calls   TEXT NOT NULL, -- a JSON array of patterns
    PRIMARY KEY (project, tool, caller)
);

CREATE TABLE workshop_storage (
    project TEXT NOT NULL REFERENCES workshop_projects ON DELETE CASCADE,
    space   TEXT NOT NULL,  -- a caller, or empty for the shared space
    key     BYTEA NOT NULL, -- bytes sort alike in every locale
    value   TEXT NOT NULL,  -- JSON
    PRIMARY KEY (project, space, key)
);
