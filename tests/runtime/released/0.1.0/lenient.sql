PRAGMA application_id = 1634168436;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE answers (
        number INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, wait TEXT NOT NULL,
        value TEXT NOT NULL, UNIQUE (run, wait));
CREATE TABLE entries (
        run INTEGER NOT NULL, kind TEXT NOT NULL, address TEXT NOT NULL, step TEXT NOT NULL,
        request TEXT NOT NULL, outcome TEXT NOT NULL,
        PRIMARY KEY (run, kind, address)) WITHOUT ROWID;
INSERT INTO "entries" VALUES(1,'result','0.0.0.0.0/branch:0/turn:0/call:0','truth > order > act order [turn 0, call 0]','0f83ff4798b5dc92a42176ab1972bedd','1');
INSERT INTO "entries" VALUES(1,'result','0.0.0/branch:0/turn:0','truth [turn 0]','4f235e6d64622135c337349b7261ead9','{"calls": [{"id": "call_0_0", "name": "order", "arguments": "{\"value\": true}"}], "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','0.0.0/branch:0/turn:1','truth [turn 1]','a6ad2122e146ac42e5257e06ed040281','{"text": "{\"value\": true}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','0.1.0/branch:1/turn:0','twice [turn 0]','2d92fd3c2bcec1dbb9c6bd874e84ded6','{"text": "{\"value\": 1, \"value\": 2}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','0.2.0/branch:2/turn:0','row [turn 0]','71e8307fd87068dd2453895b3e38c035','{"text": "{\"id\": null, \"kilos\": 0, \"due\": \"2030-01-02\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','1','act label','31e0fdf30ce951a3251c1b0311e6348c','"1, 2, 0"');
CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, seed TEXT NOT NULL,
        first_step TEXT NOT NULL, input TEXT NOT NULL, started REAL NOT NULL,
        state TEXT NOT NULL, error TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,'old','906bfa5cc3b26a1b9889fe63526d03d7','1ff394995050ac2f7eb4c6cd9c191e11','null',1.7989057134928123951e+09,'waiting','');
CREATE TABLE waits (
        run INTEGER NOT NULL, indices TEXT NOT NULL, id TEXT NOT NULL, place TEXT NOT NULL,
        identity TEXT NOT NULL, request TEXT NOT NULL, step TEXT NOT NULL, question TEXT NOT NULL,
        input TEXT NOT NULL, expects TEXT NOT NULL, deadline REAL,
        closed INTEGER NOT NULL DEFAULT 0, UNIQUE (run, id));
INSERT INTO "waits" VALUES(1,'branch:1 ','3eb91b709b2f2df4','2 1 0 ','83592d6f0789a863aea8bc53e7ae0a40','19d455a374d3030549ee06f2ae5af9a9','wait_for "Ship it?"','Ship it?','"1, 2, 0"','bool',NULL,0);
CREATE INDEX open_waits ON waits (run, indices) WHERE NOT closed;
CREATE INDEX later_answers ON answers (run, number);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',1);
COMMIT;
