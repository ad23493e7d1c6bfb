-- +goose Up
CREATE TABLE workshop_schedules (
    id        TEXT PRIMARY KEY,
    caller    TEXT NOT NULL,
    node      TEXT NOT NULL,
    tool      TEXT NOT NULL,
    arguments TEXT NOT NULL,
    cron      TEXT NOT NULL,
    time_zone TEXT NOT NULL,
    next_at   BIGINT NOT NULL
);
CREATE INDEX workshop_schedules_due ON workshop_schedules (next_at);

CREATE TABLE workshop_runs (
    id          TEXT PRIMARY KEY,
    schedule    TEXT REFERENCES workshop_schedules ON DELETE CASCADE, -- NULL for a background job
    caller      TEXT NOT NULL,
    node        TEXT NOT NULL,
    tool        TEXT NOT NULL,
    status      TEXT NOT NULL,
    started_at  BIGINT NOT NULL,
    ended_at    BIGINT,
    lease_until BIGINT NOT NULL, -- its replica moves this on while the run lasts
    output      TEXT NOT NULL DEFAULT ''
);
CREATE INDEX workshop_runs_of_caller ON workshop_runs (caller, started_at);
CREATE INDEX workshop_runs_of_schedule ON workshop_runs (schedule, started_at);
CREATE INDEX workshop_runs_by_status ON workshop_runs (status, lease_until);
