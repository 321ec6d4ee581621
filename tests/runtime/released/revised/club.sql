PRAGMA application_id = 1634168436;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE answers (
        number INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL, wait TEXT NOT NULL,
        value TEXT NOT NULL, UNIQUE (run, wait));
INSERT INTO "answers" VALUES(1,2,'413859c2f5d473f3','true');
CREATE TABLE entries (
        run INTEGER NOT NULL, kind TEXT NOT NULL, address TEXT NOT NULL, step TEXT NOT NULL,
        request TEXT NOT NULL, outcome TEXT NOT NULL,
        PRIMARY KEY (run, kind, address)) WITHOUT ROWID;
INSERT INTO "entries" VALUES(1,'result','0','act enrol','9ac96a90b30815397b15ba35d8a8be5d','{"name":"Ann","code":"made-up"}');
INSERT INTO "entries" VALUES(1,'result','1.0.0/branch:0/turn:0','draft str "Greet" [turn 0]','46e8c6f01554ad4b744dbeba9a799811','{"text": "{\"value\":\"ok\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','1.1.0/branch:1','judge "Known?"','c47eea63f0b7c65dfaf752184bf87bc7','{"readings": [{"probabilities": [1.0, 0.0]}], "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','1.2.1/branch:2/turn:0','draft str "Count" [turn 0]','02924ba7032ffac1b8f6c1cc318d142b','{"text": "{\"value\":\"ok\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','1.3.1/branch:3/turn:0','draft str "Describe" [turn 0]','48eb8610f7b9b8e3a352de8204cee184','{"text": "{\"value\":\"ok\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','1.4.0/branch:4/turn:0','draft Shirt "Fit a shirt" [turn 0]','289f616fb6f5f710b5a3b0b8b3b08cd5','{"text": "{\"size\":\"S\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','1.5.0/branch:5/turn:0','draft Tagged "Tag it" [turn 0]','9a978bdf8e11dbe6bd89679bf56c0988','{"text": "{\"tags\":[\"a\"]}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','1.6.0.0.0/branch:6/turn:0/call:0','enrol > act enrol [turn 0, call 0]','5c053e60f30df3afc3642df13ed9a792','{"name":"Bo","code":"made-up"}');
INSERT INTO "entries" VALUES(1,'result','1.6.0.1.0/branch:6/turn:1/call:0','order > act order [turn 1, call 0]','801148f46c11d08fd8e8171f910d5dd6','"ordered"');
INSERT INTO "entries" VALUES(1,'result','1.6.0/branch:6/turn:0','draft str "Serve" [turn 0]','73f3df9838bb46ca3b87f6cac7248a9d','{"calls": [{"id": "call_0_0", "name": "enrol", "arguments": "{\"value\":\"Bo\"}"}], "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','1.6.0/branch:6/turn:1','draft str "Serve" [turn 1]','394ef0bdff690013391f3ab440972d3e','{"calls": [{"id": "call_1_0", "name": "order", "arguments": "{\"size\":\"L\"}"}], "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','1.6.0/branch:6/turn:2','draft str "Serve" [turn 2]','1617145d757ddfb1c50bd85ddaf5f45a','{"text": "{\"value\":\"ok\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(1,'result','2','act order','115cf27b710d955e061088e7b02e9a1e','"ordered"');
INSERT INTO "entries" VALUES(2,'result','0','act enrol','9ac96a90b30815397b15ba35d8a8be5d','{"name":"Ann","code":"made-up"}');
INSERT INTO "entries" VALUES(2,'result','1.0.0/branch:0/turn:0','draft str "Greet" [turn 0]','46e8c6f01554ad4b744dbeba9a799811','{"text": "{\"value\":\"ok\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(2,'result','1.1.0/branch:1','judge "Known?"','c47eea63f0b7c65dfaf752184bf87bc7','{"readings": [{"probabilities": [1.0, 0.0]}], "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(2,'result','1.2.1/branch:2/turn:0','draft str "Count" [turn 0]','02924ba7032ffac1b8f6c1cc318d142b','{"text": "{\"value\":\"ok\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(2,'result','1.3.1/branch:3/turn:0','draft str "Describe" [turn 0]','48eb8610f7b9b8e3a352de8204cee184','{"text": "{\"value\":\"ok\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(2,'result','1.4.0/branch:4/turn:0','draft Shirt "Fit a shirt" [turn 0]','289f616fb6f5f710b5a3b0b8b3b08cd5','{"text": "{\"size\":\"S\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(2,'result','1.5.0/branch:5/turn:0','draft Tagged "Tag it" [turn 0]','9a978bdf8e11dbe6bd89679bf56c0988','{"text": "{\"tags\":[\"a\"]}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(2,'result','1.6.0.0.0/branch:6/turn:0/call:0','enrol > act enrol [turn 0, call 0]','5c053e60f30df3afc3642df13ed9a792','{"name":"Bo","code":"made-up"}');
INSERT INTO "entries" VALUES(2,'result','1.6.0.1.0/branch:6/turn:1/call:0','order > act order [turn 1, call 0]','801148f46c11d08fd8e8171f910d5dd6','"ordered"');
INSERT INTO "entries" VALUES(2,'result','1.6.0/branch:6/turn:0','draft str "Serve" [turn 0]','73f3df9838bb46ca3b87f6cac7248a9d','{"calls": [{"id": "call_0_0", "name": "enrol", "arguments": "{\"value\":\"Bo\"}"}], "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(2,'result','1.6.0/branch:6/turn:1','draft str "Serve" [turn 1]','394ef0bdff690013391f3ab440972d3e','{"calls": [{"id": "call_1_0", "name": "order", "arguments": "{\"size\":\"L\"}"}], "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(2,'result','1.6.0/branch:6/turn:2','draft str "Serve" [turn 2]','1617145d757ddfb1c50bd85ddaf5f45a','{"text": "{\"value\":\"ok\"}", "by": {"provider": "scripted"}}');
INSERT INTO "entries" VALUES(2,'result','2','act order','115cf27b710d955e061088e7b02e9a1e','"ordered"');
CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, seed TEXT NOT NULL,
        first_step TEXT NOT NULL, input TEXT NOT NULL, started REAL NOT NULL,
        state TEXT NOT NULL, error TEXT NOT NULL);
INSERT INTO "runs" VALUES(1,'waiting','fe7f01290cab8cfa635bbd8b73deec04','325da84afd57d9504d13960a12555d70','"Ann"',1.79890506090449428557e+09,'waiting','');
INSERT INTO "runs" VALUES(2,'finished','4dfb986904aab06eeb351096065a914f','325da84afd57d9504d13960a12555d70','"Ann"',1.79890506091130733491e+09,'finished','');
CREATE TABLE waits (
        run INTEGER NOT NULL, indices TEXT NOT NULL, id TEXT NOT NULL, place TEXT NOT NULL,
        identity TEXT NOT NULL, request TEXT NOT NULL, step TEXT NOT NULL, question TEXT NOT NULL,
        input TEXT NOT NULL, expects TEXT NOT NULL, deadline REAL,
        closed INTEGER NOT NULL DEFAULT 0, UNIQUE (run, id));
INSERT INTO "waits" VALUES(1,'','1ef8e654cc37aa4a','3 ','f4a821bd5b12676ab0b4602888ebd8bd','64175bd32ca49871878d5ef729b600c4','wait_for "Done?"','Done?','"ordered"','bool',NULL,0);
INSERT INTO "waits" VALUES(2,'','413859c2f5d473f3','3 ','f4a821bd5b12676ab0b4602888ebd8bd','64175bd32ca49871878d5ef729b600c4','wait_for "Done?"','Done?','"ordered"','bool',NULL,1);
CREATE INDEX open_waits ON waits (run, indices) WHERE NOT closed;
CREATE INDEX later_answers ON answers (run, number);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',2);
INSERT INTO "sqlite_sequence" VALUES('answers',1);
COMMIT;
