-- +goose Up
CREATE TABLE registry_tools (
    name    TEXT PRIMARY KEY,
    version BIGINT NOT NULL
);

CREATE TABLE registry_versions (
    name          TEXT NOT NULL,
    version       BIGINT NOT NULL,
    -- id is random. Numbers start again at 1 after a tool is deleted.
    id            TEXT NOT NULL,
    definition    TEXT NOT NULL,
    registered_by BYTEA NOT NULL,
    registered_at BIGINT NOT NULL,
    PRIMARY KEY (name, version)
);

CREATE TABLE registry_runs (
    name        TEXT NOT NULL,
    version     BIGINT NOT NULL,
    caller      BYTEA NOT NULL,
    outcome     TEXT NOT NULL,
    exit_status BIGINT NOT NULL,
    started_at  BIGINT NOT NULL,
    time_us     BIGINT NOT NULL,
    cpu_us      BIGINT NOT NULL
);
CREATE INDEX registry_runs_by_start ON registry_runs (name, started_at);
