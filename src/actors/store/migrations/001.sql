-- Times are milliseconds since 1970. A conversation is its transport and address.

CREATE TABLE accounts (
    name        TEXT PRIMARY KEY,
    first_start INTEGER NOT NULL,
    caught_up   INTEGER NOT NULL DEFAULT 0,
    cursor      TEXT -- where the transport resumes reading, if its provider does not keep track
) STRICT;

CREATE TABLE sessions (
    name      TEXT PRIMARY KEY,
    thread_id TEXT NOT NULL,
    sandbox   TEXT NOT NULL,
    last_turn TEXT
) STRICT;

CREATE TABLE relays (
    session      TEXT PRIMARY KEY,
    conversation TEXT NOT NULL -- JSON
) STRICT;

-- A row lives from just before Codex is called until the outcome is committed.
CREATE TABLE submissions (
    id             TEXT PRIMARY KEY,
    thread_id      TEXT NOT NULL,
    transport      TEXT NOT NULL,
    address        TEXT NOT NULL,
    after_turn     TEXT,
    stop_requested INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE messages (
    seq        INTEGER PRIMARY KEY,
    key        TEXT NOT NULL UNIQUE,
    transport  TEXT NOT NULL,
    address    TEXT NOT NULL,
    state      TEXT NOT NULL CHECK (state IN ('admitted', 'claimed', 'completed', 'attention')),
    steer      INTEGER NOT NULL DEFAULT 0,
    fetching   INTEGER NOT NULL DEFAULT 0, -- its attachments are still to be fetched
    submission TEXT REFERENCES submissions,
    attempts   INTEGER NOT NULL DEFAULT 0,
    held_for   TEXT, -- the code of the problem that the owner was last told of
    problem    TEXT, -- JSON, in state 'attention'
    told_last  INTEGER NOT NULL DEFAULT 0, -- in state 'attention': the chat's latest notice is about it
    sent_at    INTEGER NOT NULL,
    ready_at   INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    content    TEXT, -- JSON, until completion
    CHECK ((state = 'claimed') = (submission IS NOT NULL)),
    CHECK ((state = 'completed') = (content IS NULL))
) STRICT;
CREATE INDEX admitted_messages ON messages (seq) WHERE state = 'admitted';
CREATE INDEX fetching_messages ON messages (seq) WHERE state = 'admitted' AND fetching;
CREATE INDEX attention_messages ON messages (seq) WHERE state = 'attention';
CREATE INDEX claimed_messages ON messages (submission) WHERE submission IS NOT NULL;

CREATE TABLE replies (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    transport  TEXT NOT NULL,
    address    TEXT NOT NULL,
    kind       TEXT NOT NULL,
    state      TEXT NOT NULL
               CHECK (state IN ('pending', 'queued', 'sending', 'sent', 'failed', 'unknown', 'discarded')),
    origin     TEXT UNIQUE, -- keeps a reply that is derived twice from being stored twice
    reviewed   INTEGER NOT NULL DEFAULT 0, -- it has been in the review queue
    confirmed  INTEGER NOT NULL DEFAULT 0, -- the operator released it
    error      TEXT,
    file       TEXT, -- JSON
    created_at INTEGER NOT NULL,
    text       TEXT NOT NULL
) STRICT;
CREATE INDEX replies_by_state ON replies (state, transport, address);
CREATE INDEX reviewed_replies ON replies (id) WHERE reviewed;

CREATE TABLE chunks (
    id       INTEGER PRIMARY KEY,
    reply    INTEGER NOT NULL REFERENCES replies ON DELETE CASCADE,
    position INTEGER NOT NULL,
    open     INTEGER NOT NULL, -- a call to the provider is still due
    progress TEXT NOT NULL, -- JSON
    body     TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX chunks_in_order ON chunks (reply, open, position);

CREATE TABLE approvals (
    code           TEXT PRIMARY KEY,
    transport      TEXT NOT NULL,
    address        TEXT NOT NULL,
    state          TEXT NOT NULL CHECK (state IN ('waiting', 'approved', 'denied', 'expired')),
    prompt         INTEGER REFERENCES replies ON DELETE SET NULL,
    button_message TEXT, -- the provider's id of a message whose buttons still show
    created_at     INTEGER NOT NULL,
    delivered_at   INTEGER,
    closed_at      INTEGER,
    request        TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX waiting_approvals ON approvals (created_at) WHERE state = 'waiting';
CREATE INDEX approvals_by_prompt ON approvals (prompt);
CREATE INDEX approvals_with_buttons ON approvals (code) WHERE button_message IS NOT NULL;
