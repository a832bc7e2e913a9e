-- Times are milliseconds since 1970. A conversation is its transport and address.

CREATE TABLE accounts (
    name        TEXT PRIMARY KEY,
    first_start INTEGER NOT NULL,
    caught_up   INTEGER NOT NULL DEFAULT 0,
    cursor      TEXT -- where the transport resumes reading, if its provider does not keep track
) STRICT;

-- Single values, such as whether the bridge is paused.
CREATE TABLE facts (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL -- JSON
) STRICT;

CREATE TABLE sessions (
    id                INTEGER PRIMARY KEY AUTOINCREMENT,
    shared_on         TEXT UNIQUE, -- the backend whose shared session this is
    attached          INTEGER NOT NULL DEFAULT 0,
    transport         TEXT, -- with the address, the one conversation that is mapped to it
    address           TEXT,
    thread_id         TEXT,
    sandbox           TEXT NOT NULL DEFAULT 'read-only',
    replaced          INTEGER NOT NULL DEFAULT 0, -- its earlier thread is gone, and the owner is yet to hear
    last_turn         TEXT,
    mirrored_to       INTEGER NOT NULL DEFAULT 0,
    cwd               TEXT,
    title             TEXT,
    model             TEXT,
    model_before_fast TEXT,
    used_at           INTEGER NOT NULL,
    readings          TEXT NOT NULL DEFAULT '{}', -- JSON
    UNIQUE (transport, address)
) STRICT;
CREATE INDEX attached_sessions ON sessions (id) WHERE attached AND transport IS NOT NULL;

-- A conversation that the bridge opened for a session, on a transport that has threads.
CREATE TABLE chat_threads (
    transport TEXT NOT NULL,
    address   TEXT NOT NULL,
    session   INTEGER REFERENCES sessions ON DELETE SET NULL, -- also while it is detached
    tried_at  INTEGER, -- committed before the first try at posting a root
    root      TEXT, -- the provider's id of its first message
    PRIMARY KEY (transport, address),
    UNIQUE (session, transport),
    UNIQUE (transport, root)
) STRICT;

CREATE TABLE diffs (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    text    TEXT NOT NULL
) STRICT;

CREATE TABLE errands (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    session   INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    errand    TEXT NOT NULL,
    transport TEXT NOT NULL,
    address   TEXT NOT NULL,
    UNIQUE (session, errand, transport, address)
) STRICT;

-- A row lives from just before Codex is called until the outcome is committed.
CREATE TABLE submissions (
    id             TEXT PRIMARY KEY,
    session        INTEGER NOT NULL REFERENCES sessions,
    thread_id      TEXT NOT NULL,
    transport      TEXT NOT NULL,
    address        TEXT NOT NULL,
    after_turn     TEXT,
    stop_requested INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE messages (
    seq        INTEGER PRIMARY KEY,
    key        TEXT NOT NULL UNIQUE,
    session    INTEGER, -- fixed at admission, until completion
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
    retried_at INTEGER NOT NULL DEFAULT 0, -- the owner's go-ahead, from which its age counts afresh
    updated_at INTEGER NOT NULL,
    content    TEXT, -- JSON, until completion
    CHECK ((state = 'claimed') = (submission IS NOT NULL)),
    CHECK ((state = 'completed') = (content IS NULL)),
    CHECK ((state = 'completed') = (session IS NULL))
) STRICT;
CREATE INDEX admitted_messages ON messages (session, seq) WHERE state = 'admitted';
CREATE INDEX fetching_messages ON messages (seq) WHERE state = 'admitted' AND fetching;
CREATE INDEX attention_messages ON messages (seq) WHERE state = 'attention';
CREATE INDEX claimed_messages ON messages (submission) WHERE submission IS NOT NULL;

-- Where the owner has written, so that no query has to search every message for it.
CREATE TABLE conversations (
    transport TEXT NOT NULL,
    address   TEXT NOT NULL,
    last_seq  INTEGER NOT NULL, -- that of its newest message
    PRIMARY KEY (transport, address)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER note_conversation AFTER INSERT ON messages WHEN new.transport != 'operator' BEGIN
    INSERT INTO conversations VALUES (new.transport, new.address, new.seq) ON CONFLICT DO UPDATE SET last_seq = new.seq;
END;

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
    may_have_arrived INTEGER NOT NULL DEFAULT 0, -- it was unsent in a backup that has been restored
    error      TEXT,
    file       TEXT, -- JSON
    buttons    TEXT, -- JSON, until they are retired
    button_message TEXT, -- the provider's id of the message on which they still show
    waits_after INTEGER, -- it goes out again once its conversation has a message with a higher seq
    created_at INTEGER NOT NULL,
    text       TEXT NOT NULL
) STRICT;
CREATE INDEX replies_by_state ON replies (state, transport, address);
CREATE INDEX replies_by_age ON replies (created_at);
CREATE INDEX reviewed_replies ON replies (id) WHERE reviewed;
CREATE INDEX replies_with_buttons ON replies (transport, address) WHERE buttons IS NOT NULL;
CREATE INDEX replies_with_dead_buttons ON replies (id) WHERE button_message IS NOT NULL AND buttons IS NULL;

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
    session        INTEGER NOT NULL,
    transport      TEXT NOT NULL,
    address        TEXT NOT NULL,
    state          TEXT NOT NULL CHECK (state IN ('waiting', 'approved', 'denied', 'answered', 'expired')),
    verdict        TEXT, -- JSON
    prompt         INTEGER REFERENCES replies ON DELETE SET NULL,
    created_at     INTEGER NOT NULL,
    delivered_at   INTEGER,
    closed_at      INTEGER,
    request        TEXT NOT NULL -- JSON
) STRICT;
CREATE INDEX waiting_approvals ON approvals (created_at) WHERE state = 'waiting';
CREATE INDEX approvals_by_prompt ON approvals (prompt);

-- The triggers write it, so that no change of state can leave it out. It holds no message's text.
CREATE TABLE audit (
    id        INTEGER PRIMARY KEY,
    at        INTEGER NOT NULL DEFAULT (CAST(unixepoch('subsec') * 1000 AS INTEGER)),
    kind      TEXT NOT NULL,
    action    TEXT NOT NULL,
    transport TEXT,
    address   TEXT,
    detail    TEXT NOT NULL
) STRICT;

CREATE TRIGGER audit_new_message AFTER INSERT ON messages WHEN new.state = 'admitted' BEGIN
    INSERT INTO audit (kind, action, transport, address, detail)
    VALUES ('message', 'admitted', new.transport, new.address, substr(new.key, 1, 12) || ' for session ' || new.session);
END;

CREATE TRIGGER audit_message AFTER UPDATE OF state ON messages WHEN new.state != old.state BEGIN
    INSERT INTO audit (kind, action, transport, address, detail)
    VALUES ('message', CASE
                WHEN new.state = 'admitted' THEN 'queued_again'
                WHEN new.state = 'completed' AND old.state != 'claimed' THEN 'dropped'
                ELSE new.state END,
            new.transport, new.address, substr(new.key, 1, 12) || coalesce(': ' || (new.problem ->> 'code'), ''));
END;

CREATE TRIGGER audit_new_reply AFTER INSERT ON replies WHEN new.state != 'queued' BEGIN
    INSERT INTO audit (kind, action, transport, address, detail)
    VALUES ('delivery', new.state, new.transport, new.address, new.kind || ' ' || new.id);
END;

CREATE TRIGGER audit_reply AFTER UPDATE OF state ON replies WHEN new.state NOT IN (old.state, 'sending') BEGIN
    INSERT INTO audit (kind, action, transport, address, detail)
    VALUES ('delivery', iif(new.state = 'queued' AND old.state = 'pending', 'confirmed', new.state),
            new.transport, new.address, new.kind || ' ' || new.id || coalesce(': ' || substr(new.error, 1, 500), ''));
END;

CREATE TRIGGER audit_edit AFTER UPDATE OF text ON replies BEGIN
    INSERT INTO audit (kind, action, transport, address, detail)
    VALUES ('delivery', 'edited', new.transport, new.address, new.kind || ' ' || new.id);
END;

CREATE TRIGGER audit_new_approval AFTER INSERT ON approvals BEGIN
    INSERT INTO audit (kind, action, transport, address, detail)
    VALUES ('approval', new.request ->> 'kind', new.transport, new.address,
            new.code || ': ' || substr(new.request ->> 'subject', 1, 2000));
END;

CREATE TRIGGER audit_decision AFTER UPDATE OF state ON approvals WHEN new.state != old.state BEGIN
    INSERT INTO audit (kind, action, transport, address, detail)
    VALUES ('decision', iif(new.verdict ->> 'decided' = 'approve_for_session', 'approved_for_session', new.state),
            new.transport, new.address, new.code);
END;

-- What a transport remembers of its bound chat. Ids are the provider's, and no text is kept.

-- A row is committed before its send, so that an echo is known however early it comes.
CREATE TABLE sends (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    account     TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    began_at    INTEGER NOT NULL,
    message_id  TEXT, -- once the provider has shown the message
    shown_at    INTEGER, -- its date, by the provider's clock
    echo        TEXT UNIQUE -- the key of the one inbound copy that it absorbed
) STRICT;
CREATE INDEX sends_by_fingerprint ON sends (account, fingerprint);
CREATE INDEX sends_by_age ON sends (account, began_at);

CREATE TABLE seen_messages (
    account     TEXT NOT NULL,
    id          TEXT NOT NULL,
    is_incoming INTEGER NOT NULL,
    sent_at     INTEGER NOT NULL,
    PRIMARY KEY (account, id)
) STRICT;
CREATE INDEX seen_messages_by_age ON seen_messages (account, sent_at);

CREATE TABLE seen_attachments (
    account    TEXT NOT NULL,
    id         TEXT NOT NULL,
    message_id TEXT NOT NULL,
    PRIMARY KEY (account, id),
    FOREIGN KEY (account, message_id) REFERENCES seen_messages ON DELETE CASCADE
) STRICT;
CREATE INDEX seen_attachments_by_message ON seen_attachments (account, message_id);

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
