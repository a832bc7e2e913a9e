-- Events from other programs, and what became of them.
CREATE TABLE notifications (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    key         TEXT NOT NULL,
    source      TEXT NOT NULL,
    state       TEXT NOT NULL CHECK (state IN ('waiting', 'forwarded', 'unjudged', 'suppressed')),
    attempts    INTEGER NOT NULL DEFAULT 0, -- judgements that were begun and never ended
    received_at INTEGER NOT NULL,
    reply       INTEGER REFERENCES replies ON DELETE SET NULL,
    told_in     TEXT, -- the submission that has it as context
    summary     TEXT NOT NULL,
    reason      TEXT,
    body        TEXT, -- until it is decided
    CHECK ((state = 'waiting') = (body IS NOT NULL))
) STRICT;
CREATE INDEX notifications_by_key ON notifications (key, received_at);
CREATE INDEX notifications_by_time ON notifications (received_at);
CREATE INDEX notifications_by_reply ON notifications (reply);
CREATE INDEX waiting_notifications ON notifications (id) WHERE state = 'waiting';
CREATE INDEX untold_notifications ON notifications (told_in) WHERE reply IS NOT NULL;
-- What the owner wrote in the console. The replies to it are in `replies`.
CREATE TABLE local_chat (
    key     TEXT PRIMARY KEY, -- that of its message
    at      INTEGER NOT NULL,
    content TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX local_chat_by_time ON local_chat (at);
