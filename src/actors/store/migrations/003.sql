-- One call to a provider that reports afterwards what became of the message.
CREATE TABLE dispatches (
    id          INTEGER PRIMARY KEY,
    tag         TEXT NOT NULL UNIQUE,
    chunk       INTEGER NOT NULL REFERENCES chunks ON DELETE CASCADE,
    progress    TEXT NOT NULL, -- JSON: the chunk's, as the call began
    last_heard  INTEGER NOT NULL, -- the newest message's seq, as the call began
    provider_id TEXT,
    report      TEXT -- JSON: the weightiest receipt so far
) STRICT;
CREATE INDEX dispatches_by_chunk ON dispatches (chunk);
CREATE INDEX dispatches_by_provider_id ON dispatches (provider_id);

-- The reply goes out again once its conversation has a message with a higher seq.
ALTER TABLE replies ADD COLUMN waits_after INTEGER;
