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
