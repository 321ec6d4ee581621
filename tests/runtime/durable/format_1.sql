PRAGMA application_id = 1634168436;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE answers (
        number INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, wait TEXT NOT NULL,
        value TEXT NOT NULL, UNIQUE (run, wait));
INSERT INTO "answers" VALUES(1,1,'3651025c5fa868ba','true');
CREATE TABLE entries (
        run INTEGER NOT NULL, kind TEXT NOT NULL, address TEXT NOT NULL, step TEXT NOT NULL,
        request TEXT NOT NULL, outcome TEXT NOT NULL,
        PRIMARY KEY (run, kind, address)) WITHOUT ROWID;
INSERT INTO "entries" VALUES(1,'deadline','2.1.0/branch:1','timeout','','4952490698.779401');
INSERT INTO "entries" VALUES(1,'failure','1.3.0.0.0/branch:3/attempt:0','retry [attempt 0]','','{"raised": ["builtins:KeyError", "builtins:LookupError", "builtins:Exception"], "message": "''stock''", "args": ["stock"], "fields": {"__notes__": ["in step act reserve [attempt 0]"]}}');
INSERT INTO "entries" VALUES(1,'failure','1.3.0/branch:3','catch','','{"raised": ["builtins:KeyError", "builtins:LookupError", "builtins:Exception"], "message": "''stock''", "args": ["stock"], "fields": {"__notes__": ["in step act reserve [attempt 1]"]}}');
INSERT INTO "entries" VALUES(1,'pause','1.3.0.0.0/branch:3/attempt:0','retry [attempt 0]','','1798890698.7148933');
INSERT INTO "entries" VALUES(1,'raised','1.3.0.0.0.0.0/branch:3/attempt:0','act reserve [attempt 0]','6c0ec16077e02c0715475d27b674b082','null');
INSERT INTO "entries" VALUES(1,'raised','1.3.0.0.0.0.0/branch:3/attempt:1','act reserve [attempt 1]','6c0ec16077e02c0715475d27b674b082','null');
INSERT INTO "entries" VALUES(1,'result','0.0.0/item:0','act look_up [item 0]','d082bf51c25b70b49770e2c5f708494d','{"titles":["Atlas","Salt"],"total":"50.00","due":"2030-01-02"}');
INSERT INTO "entries" VALUES(1,'result','1.0.0.0.0/branch:0/item:0','act copy [item 0]','eaeb139bc40db8a0c55bf64cd46a9547','{"titles":["Atlas","Salt"],"total":"50.00","due":"2030-01-02"}');
INSERT INTO "entries" VALUES(1,'result','1.1.0.0.0/branch:1/turn:0/call:0','look_up > act look_up [turn 0, call 0]','d082bf51c25b70b49770e2c5f708494d','{"titles":["Atlas","Salt"],"total":"50.00","due":"2030-01-02"}');
INSERT INTO "entries" VALUES(1,'result','1.1.0/branch:1/turn:0','draft str "Sum it up" [turn 0]','1d394206ff7fd3e8b5ce1ac42b946de6','{"calls": [{"id": "call_0_0", "name": "look_up", "arguments": "{\"value\":7}"}], "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','1.1.0/branch:1/turn:1','draft str "Sum it up" [turn 1]','43ac5d83a8224c33cdcfddeece5ef9ee','{"text": "{\"value\":\"two books\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','1.2.0/branch:2','judge "Is it urgent?"','8c09fab0655b301abed8fcce5b581ae3','{"readings": [{"probabilities": [0.75, 0.25]}], "by": {"provider": "scripted"}}');
CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, seed TEXT NOT NULL,
        first_step TEXT NOT NULL, input TEXT NOT NULL, started REAL NOT NULL,
        state TEXT NOT NULL, error TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,'stored','c5bc51f42979cf8c986c57d19a8d388f','b0c75e72cb1a589935f9b0fa4a2055d5','[7]',1.79889069864201593404e+09,'waiting','');
CREATE TABLE waits (
        run INTEGER NOT NULL, indices TEXT NOT NULL, id TEXT NOT NULL, place TEXT NOT NULL,
        identity TEXT NOT NULL, request TEXT NOT NULL, step TEXT NOT NULL, question TEXT NOT NULL,
        input TEXT NOT NULL, expects TEXT NOT NULL, deadline REAL,
        closed INTEGER NOT NULL DEFAULT 0, UNIQUE (run, id));
INSERT INTO "waits" VALUES(1,'branch:4 ','3651025c5fa868ba','1 4 0 ','989233e985b3893211290c5ead3272d5','635628193d56c996d7d69b468a19c18a','wait_for "Approve?"','Approve?','[{"type": "Order", "titles": ["Atlas", "Salt"], "total": "50.00", "due": "2030-01-02"}]','bool',NULL,1);
INSERT INTO "waits" VALUES(1,'branch:1 ','62a79101e3100f38','2 1 0 0 0 ','65d0c59429b8c22a6da047f37492d60e','28936debcd310c0ad157b33ae3d8f40e','wait_for "Any note?"','Any note?','[[{"type": "Order", "titles": ["Atlas", "Salt"], "total": "50.00", "due": "2030-01-02"}], "two books", {"type": "YesNo", "yes": 0.75}, {"type": "Left", "value": {"type": "KeyError", "message": "''stock''"}}, true]','str',4.95249069877940082534e+09,0);
CREATE INDEX open_waits ON waits (run, indices) WHERE NOT closed;
CREATE INDEX later_answers ON answers (run, number);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
INSERT INTO "sqlite_sequence" VALUES('answers',1);
COMMIT;
