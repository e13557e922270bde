-- Version 1. docs/storage.md explains it. Times are milliseconds since the Unix epoch.

CREATE TABLE IF NOT EXISTS meta (
  name TEXT PRIMARY KEY,
  value TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS clients (
  serial INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  metadata TEXT NOT NULL,
  -- Null until somebody has approved it.
  expires_ms INTEGER
);
CREATE INDEX IF NOT EXISTS clients_by_expiry ON clients (expires_ms);

CREATE TABLE IF NOT EXISTS grants (
  id TEXT PRIMARY KEY,
  principal TEXT NOT NULL,
  client_id TEXT NOT NULL,
  details TEXT NOT NULL,
  sealed_standing TEXT NOT NULL,
  renewed_ms INTEGER NOT NULL,
  expires_ms INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS grants_by_principal ON grants (principal, renewed_ms);
CREATE INDEX IF NOT EXISTS grants_by_expiry ON grants (expires_ms);

CREATE TABLE IF NOT EXISTS tokens (
  hash TEXT PRIMARY KEY,
  grant_id TEXT NOT NULL REFERENCES grants ON DELETE CASCADE,
  kind TEXT NOT NULL,
  wrapped_key TEXT NOT NULL,
  -- The hash of the code or refresh token that this one was issued for.
  parent TEXT,
  used_ms INTEGER,
  is_superseded INTEGER NOT NULL DEFAULT 0,
  issued_ms INTEGER NOT NULL,
  expires_ms INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS tokens_by_grant ON tokens (grant_id, kind, issued_ms);

CREATE TABLE IF NOT EXISTS tickets (
  serial INTEGER PRIMARY KEY AUTOINCREMENT,
  hash TEXT NOT NULL UNIQUE,
  kind TEXT NOT NULL,
  sealed TEXT NOT NULL,
  expires_ms INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS connections (
    principal TEXT NOT NULL,
    source TEXT NOT NULL,
    id TEXT NOT NULL UNIQUE,
    person TEXT NOT NULL,
    sealed TEXT NOT NULL,
    created_ms INTEGER NOT NULL,
    PRIMARY KEY (principal, source)
) WITHOUT ROWID;
