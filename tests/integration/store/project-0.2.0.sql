-- A project after two runs of xpflow 0.2.0, with the first run pinned: its index, and its other files in
-- fixture_files. The dependencies on system files and the digest cache are removed, as they hold on one machine.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE acceptances (result INTEGER PRIMARY KEY, run INTEGER NOT NULL, reason TEXT, note TEXT,  user TEXT);
CREATE TABLE attempts (  id INTEGER PRIMARY KEY, run INTEGER NOT NULL, task TEXT NOT NULL,  path TEXT NOT NULL,  params TEXT NOT NULL, number INTEGER NOT NULL, reason TEXT, command TEXT,  state TEXT NOT NULL,  exit_code INTEGER, message TEXT, executor TEXT, host TEXT, slot INTEGER, started REAL, seconds REAL,  cpu_seconds REAL, peak_memory INTEGER, wrote_errors INTEGER, coarse INTEGER,  project INTEGER, surroundings INTEGER);
INSERT INTO "attempts" VALUES(1,1,'copy','copy/n=1','{"n":"1"}',1,'it has no result yet','cp data-1.txt .xpflow/work/943bc733afa6c34c/rows.txt','ran',0,NULL,'local','laptop',0,1799408915.46683,0.01878,0.001579,2125824,0,0,NULL,NULL);
INSERT INTO "attempts" VALUES(2,1,'copy','copy/n=2','{"n":"2"}',1,'it has no result yet','cp data-2.txt .xpflow/work/389baaab084a6f70/rows.txt','ran',0,NULL,'local','laptop',1,1799408915.4665,0.026648,0.001501,2093056,0,0,NULL,NULL);
INSERT INTO "attempts" VALUES(3,1,'train','train','{"lr":"1"}',1,'it has no result yet','sh train.sh 1 .xpflow/work/93571cc527a930a1/loss.txt','ran',0,NULL,'local','laptop',0,1.79940891549008107185e+09,0.001271,0.000844,1642496,0,0,NULL,NULL);
INSERT INTO "attempts" VALUES(4,1,'sort','sort/n=1','{"n":"1"}',1,'it has no result yet','sort -o .xpflow/work/43ab0c8fa9f6b424/rows.txt results/w/copy/n=1/rows.txt extra.txt','ran',0,NULL,'local','laptop',0,1.79940891549192595478e+09,0.002546,0.001109,1544192,0,0,NULL,NULL);
INSERT INTO "attempts" VALUES(5,1,'sort','sort/n=2','{"n":"2"}',1,'it has no result yet','sort -o .xpflow/work/318985e263459828/rows.txt results/w/copy/n=2/rows.txt extra.txt','ran',0,NULL,'local','laptop',1,1799408915.50422,0.016167,0.001236,1527808,0,0,NULL,NULL);
INSERT INTO "attempts" VALUES(6,1,'count','count','{}',1,'it has no result yet','cat extra.txt | wc -l > .xpflow/work/aabca1be001ff312/count.txt','ran',0,NULL,'local','laptop',0,1.79940891549763894077e+09,0.020595,0.003811,1691648,0,0,NULL,NULL);
INSERT INTO "attempts" VALUES(7,1,'eval','eval','{}',1,'it has no result yet','cp model.pt .xpflow/work/0578082fba898c1f/model.txt','ran',0,NULL,'local','laptop',0,1799408915.51883,0.009313,0.001599,2060288,0,0,NULL,NULL);
INSERT INTO "attempts" VALUES(8,2,'count','count','{}',1,'extra.txt changed','cat extra.txt | wc -l > .xpflow/work/aabca1be001ff312/count.txt','ran',0,NULL,'local','laptop',0,1.79940891564864492418e+09,0.039797,0.0035,1642496,0,0,NULL,NULL);
INSERT INTO "attempts" VALUES(9,2,'sort','sort/n=2','{"n":"2"}',1,'extra.txt changed','sort -o .xpflow/work/318985e263459828/rows.txt results/w/copy/n=2/rows.txt extra.txt','ran',0,NULL,'local','laptop',1,1.79940891565488791468e+09,0.020688,0.001677,1540096,0,0,NULL,NULL);
INSERT INTO "attempts" VALUES(10,2,'sort','sort/n=1','{"n":"1"}',1,'extra.txt changed','sort -o .xpflow/work/43ab0c8fa9f6b424/rows.txt results/w/copy/n=1/rows.txt extra.txt','ran',0,NULL,'local','laptop',1,1.7994089156976530552e+09,0.010743,0.001075,1589248,0,0,NULL,NULL);
CREATE TABLE copies (digest BLOB NOT NULL UNIQUE, bytes BLOB NOT NULL);
INSERT INTO "copies" VALUES(X'132A09592FF1CBCD313EA9232570CD070898913527605751F7DAB58839D4CF6F',X'7B226E223A5B2231222C2232225D2C226C72223A5B2231225D7D');
INSERT INTO "copies" VALUES(X'0263829989B6FD954F72BAAF2FC64BC2E2F01D692D4DE72986EA808F6E99813F',X'620A');
INSERT INTO "copies" VALUES(X'2A6E86600C9EF6174C341ED932021575BE9B7392BCDB72790A5553429847BED3',X'6563686F20226D6F64656C2D243122203E206D6F64656C2E70743B206563686F2022243122203E20222432220A');
INSERT INTO "copies" VALUES(X'A3A5E715F0CC574A73C3F9BEBB6BC24F32FFD5B67B387244C2C909DA779A1478',X'630A');
INSERT INTO "copies" VALUES(X'87428FC522803D31065E7BCE3CF03FE475096631E5E07BBD7A0FDE60C4CF25C7',X'610A');
INSERT INTO "copies" VALUES(X'F6B3E39DDD6F0DD79DEB50BE01F416A65AA7A1B3FB7E19F1E6AE4327CD2422EB',X'6D6F64656C2D310A');
INSERT INTO "copies" VALUES(X'C865F6C5AB8D1B0BCD383A5E1E3879D22681C96BF462C269B7581D523FBE70AB',X'7A0A');
CREATE TABLE digests (id INTEGER PRIMARY KEY, page BLOB NOT NULL);
CREATE TABLE fixture_files (path TEXT, text TEXT);
INSERT INTO "fixture_files" VALUES('data-1.txt','b
');
INSERT INTO "fixture_files" VALUES('data-2.txt','c
');
INSERT INTO "fixture_files" VALUES('extra.txt','z
');
INSERT INTO "fixture_files" VALUES('model.pt','model-1
');
INSERT INTO "fixture_files" VALUES('train.sh','echo "model-$1" > model.pt; echo "$1" > "$2"
');
INSERT INTO "fixture_files" VALUES('w.yaml','params: {n: [1, 2], lr: 1}
tasks:
  - {id: copy, command: "cp {in.data} {out.rows}", inputs: {data: "data-{n}.txt"}, outputs: {rows: rows.txt}}
  - {id: sort, command: "sort -o {out.rows} {in.rows} extra.txt", inputs: {rows: copy.rows}, outputs: {rows: rows.txt}}
  - {id: count, command: "cat extra.txt | wc -l > {out.count}", outputs: {count: count.txt}}
  - {id: train, command: "sh train.sh {lr} {out.loss}", outputs: {loss: loss.txt}}
  - {id: eval, command: "cp model.pt {out.model}", deps: [train], outputs: {model: model.txt}}
');
INSERT INTO "fixture_files" VALUES('.xpflow/.gitignore','*
');
INSERT INTO "fixture_files" VALUES('.xpflow/store/02/63829989b6fd954f72baaf2fc64bc2e2f01d692d4de72986ea808f6e99813f','b
');
INSERT INTO "fixture_files" VALUES('.xpflow/store/3b/2b045ba54cb4eedca598ff8416a8d3cb45f1ba70a8481783e3522322bf2575','c
z
');
INSERT INTO "fixture_files" VALUES('.xpflow/store/43/55a46b19d348dc2f57c046f8ef63d4538ebb936000f3c9ee954a27460dd865','1
');
INSERT INTO "fixture_files" VALUES('.xpflow/store/5f/f022008b4683cf37397ef7a903e873e4c007c235279e87aab23f79e1f98059','params: {n: [1, 2], lr: 1}
tasks:
  - {id: copy, command: "cp {in.data} {out.rows}", inputs: {data: "data-{n}.txt"}, outputs: {rows: rows.txt}}
  - {id: sort, command: "sort -o {out.rows} {in.rows} extra.txt", inputs: {rows: copy.rows}, outputs: {rows: rows.txt}}
  - {id: count, command: "cat extra.txt | wc -l > {out.count}", outputs: {count: count.txt}}
  - {id: train, command: "sh train.sh {lr} {out.loss}", outputs: {loss: loss.txt}}
  - {id: eval, command: "cp model.pt {out.model}", deps: [train], outputs: {model: model.txt}}
');
INSERT INTO "fixture_files" VALUES('.xpflow/store/88/57e22697784169eb40fef68825d2108c3110f2e7d765a30e16c2dc7872d442','b
z
');
INSERT INTO "fixture_files" VALUES('.xpflow/store/91/1169ddaaf146aff539f58c26c489af3b892dff0fe283c1c264c65ae5aa59a2','a
b
');
INSERT INTO "fixture_files" VALUES('.xpflow/store/a3/a5e715f0cc574a73c3f9bebb6bc24f32ffd5b67b387244c2c909da779a1478','c
');
INSERT INTO "fixture_files" VALUES('.xpflow/store/b7/2cf6d7918130f75347ff0f8b6e9fde004ee6d7fc26af90a349707207f72750','a
c
');
INSERT INTO "fixture_files" VALUES('.xpflow/store/f6/b3e39ddd6f0dd79deb50be01f416a65aa7a1b3fb7e19f1e6ae4327cd2422eb','model-1
');
INSERT INTO "fixture_files" VALUES('results/w/copy/n=1/rows.txt','b
');
INSERT INTO "fixture_files" VALUES('results/w/copy/n=2/rows.txt','c
');
INSERT INTO "fixture_files" VALUES('results/w/count/count.txt','1
');
INSERT INTO "fixture_files" VALUES('results/w/eval/model.txt','model-1
');
INSERT INTO "fixture_files" VALUES('results/w/sort/n=1/rows.txt','b
z
');
INSERT INTO "fixture_files" VALUES('results/w/sort/n=2/rows.txt','c
z
');
INSERT INTO "fixture_files" VALUES('results/w/train/loss.txt','1
');
CREATE TABLE former (workflow TEXT NOT NULL, path TEXT NOT NULL, result INTEGER NOT NULL,  since INTEGER NOT NULL, until INTEGER NOT NULL);
INSERT INTO "former" VALUES('w','count',5,1,2);
INSERT INTO "former" VALUES('w','sort/n=2',6,1,2);
INSERT INTO "former" VALUES('w','sort/n=1',4,1,2);
CREATE TABLE latest (  workflow TEXT NOT NULL, path TEXT NOT NULL, result INTEGER NOT NULL, key BLOB NOT NULL,  outputs BLOB NOT NULL, project INTEGER, surroundings INTEGER, seconds REAL, reusable INTEGER NOT NULL,  since INTEGER, published INTEGER NOT NULL, PRIMARY KEY (workflow, path)) WITHOUT ROWID;
INSERT INTO "latest" VALUES('w','copy/n=1',1,X'943BC733AFA6C34C2E0A806E3974D91D810CC39D615DF83E5A52619711AE6680',X'2E660263829989B6FD954F72BAAF2FC64BC2E2F01D692D4DE72986EA808F6E99813F726F77732E74787400',NULL,NULL,1.87800005078315734863e-02,1,1,1);
INSERT INTO "latest" VALUES('w','copy/n=2',3,X'389BAAAB084A6F70C7BB08FE1C4DD584851BC889983E64012EC7374DACF40480',X'2E66A3A5E715F0CC574A73C3F9BEBB6BC24F32FFD5B67B387244C2C909DA779A1478726F77732E74787400',NULL,NULL,2.6647999882698059082e-02,1,1,1);
INSERT INTO "latest" VALUES('w','count',9,X'AABCA1BE001FF312E4E36466D72AEC0F4A02C4DA1962E3E177A829A31811DE63',X'2E664355A46B19D348DC2F57C046F8EF63D4538EBB936000F3C9EE954A27460DD865636F756E742E74787400',8,NULL,3.9797000586986541748e-02,1,2,1);
INSERT INTO "latest" VALUES('w','eval',7,X'0578082FBA898C1FAC926DB4D17E34872378BAD8A32D27B5583C30438A022BD1',X'2E66F6B3E39DDD6F0DD79DEB50BE01F416A65AA7A1B3FB7E19F1E6AE4327CD2422EB6D6F64656C2E74787400',7,NULL,9.31300036609172821044e-03,1,1,1);
INSERT INTO "latest" VALUES('w','sort/n=1',10,X'43AB0C8FA9F6B424E2B81E416C5B6C30A1B260B307971043E315D483CAE58243',X'2E668857E22697784169EB40FEF68825D2108C3110F2E7D765A30E16C2DC7872D442726F77732E74787400',8,NULL,1.07429996132850646972e-02,1,2,1);
INSERT INTO "latest" VALUES('w','sort/n=2',8,X'318985E2634598288C8880DF0FE88F1195C77B8E5194F36AE35E24DAA007450F',X'2E663B2B045BA54CB4EEDCA598FF8416A8D3CB45F1BA70A8481783E3522322BF2575726F77732E74787400',8,NULL,2.06879992038011550903e-02,1,2,1);
INSERT INTO "latest" VALUES('w','train',2,X'93571CC527A930A12F9ED5766A8D612BA8A575B8081C4D4DDC7DB2A7CAC3324A',X'2E664355A46B19D348DC2F57C046F8EF63D4538EBB936000F3C9EE954A27460DD8656C6F73732E74787400',2,NULL,1.27100001554936170578e-03,1,1,1);
CREATE TABLE observations (id INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB NOT NULL UNIQUE,  entries BLOB NOT NULL);
INSERT INTO "observations" VALUES(2,X'E74A5C4917C050C39F46D1A13258E0805618B9BAF7B3A477404DA68948B7DD0A',X'66662A6E86600C9EF6174C341ED932021575BE9B7392BCDB72790A5553429847BED3747261696E2E736800');
INSERT INTO "observations" VALUES(4,X'F139BA64013E67C7C5594BBBA604576B1D1CF164E0E1E4C55DC1F54400A0CE71',X'666687428FC522803D31065E7BCE3CF03FE475096631E5E07BBD7A0FDE60C4CF25C765787472612E74787400');
INSERT INTO "observations" VALUES(7,X'53AFFC56335D2EAB92BD6C1EA7715B76F372C0F42341F9CC00DB718828995446',X'6666F6B3E39DDD6F0DD79DEB50BE01F416A65AA7A1B3FB7E19F1E6AE4327CD2422EB6D6F64656C2E707400');
INSERT INTO "observations" VALUES(8,X'DF74A75F34F6445547F8F1E3DD31A5DB99021EC419CFC9147F1F6C2BA543706B',X'6666C865F6C5AB8D1B0BCD383A5E1E3879D22681C96BF462C269B7581D523FBE70AB65787472612E74787400');
CREATE TABLE pins (name TEXT PRIMARY KEY, run INTEGER, result INTEGER);
INSERT INTO "pins" VALUES('first',1,NULL);
CREATE TABLE results (  id INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB NOT NULL,  outputs BLOB NOT NULL,  project INTEGER, surroundings INTEGER,  seconds REAL, reusable INTEGER NOT NULL,  note TEXT,  attempt INTEGER NOT NULL,  origins TEXT NOT NULL,  action TEXT NOT NULL);
INSERT INTO "results" VALUES(1,X'943BC733AFA6C34C2E0A806E3974D91D810CC39D615DF83E5A52619711AE6680',X'2E660263829989B6FD954F72BAAF2FC64BC2E2F01D692D4DE72986EA808F6E99813F726F77732E74787400',NULL,NULL,0.01878,1,NULL,1,'["data-1.txt"]','{"format":1,"command":"cp data-1.txt \u0001/rows.txt","outputs":{"rows":"rows.txt"},"files":[{"name":"data","path":"data-1.txt","kind":"f","digest":"0263829989b6fd954f72baaf2fc64bc2e2f01d692d4de72986ea808f6e99813f"}]}');
INSERT INTO "results" VALUES(2,X'93571CC527A930A12F9ED5766A8D612BA8A575B8081C4D4DDC7DB2A7CAC3324A',X'2E664355A46B19D348DC2F57C046F8EF63D4538EBB936000F3C9EE954A27460DD8656C6F73732E74787400',2,NULL,0.001271,1,NULL,3,'[]','{"format":1,"command":"sh train.sh 1 \u0001/loss.txt","outputs":{"loss":"loss.txt"},"files":[]}');
INSERT INTO "results" VALUES(3,X'389BAAAB084A6F70C7BB08FE1C4DD584851BC889983E64012EC7374DACF40480',X'2E66A3A5E715F0CC574A73C3F9BEBB6BC24F32FFD5B67B387244C2C909DA779A1478726F77732E74787400',NULL,NULL,0.026648,1,NULL,2,'["data-2.txt"]','{"format":1,"command":"cp data-2.txt \u0001/rows.txt","outputs":{"rows":"rows.txt"},"files":[{"name":"data","path":"data-2.txt","kind":"f","digest":"a3a5e715f0cc574a73c3f9bebb6bc24f32ffd5b67b387244c2c909da779a1478"}]}');
INSERT INTO "results" VALUES(4,X'43AB0C8FA9F6B424E2B81E416C5B6C30A1B260B307971043E315D483CAE58243',X'2E66911169DDAAF146AFF539F58C26C489AF3B892DFF0FE283C1C264C65AE5AA59A2726F77732E74787400',4,NULL,0.002546,1,NULL,4,'[1]','{"format":1,"command":"sort -o \u0001/rows.txt \u0001.in/rows/rows.txt extra.txt","outputs":{"rows":"rows.txt"},"files":[{"name":"rows","path":"\u0001.in/rows/rows.txt","kind":"f","digest":"0263829989b6fd954f72baaf2fc64bc2e2f01d692d4de72986ea808f6e99813f"}]}');
INSERT INTO "results" VALUES(5,X'AABCA1BE001FF312E4E36466D72AEC0F4A02C4DA1962E3E177A829A31811DE63',X'2E664355A46B19D348DC2F57C046F8EF63D4538EBB936000F3C9EE954A27460DD865636F756E742E74787400',4,NULL,0.020595,1,NULL,6,'[]','{"format":1,"command":"cat extra.txt | wc -l > \u0001/count.txt","outputs":{"count":"count.txt"},"files":[]}');
INSERT INTO "results" VALUES(6,X'318985E2634598288C8880DF0FE88F1195C77B8E5194F36AE35E24DAA007450F',X'2E66B72CF6D7918130F75347FF0F8B6E9FDE004EE6D7FC26AF90A349707207F72750726F77732E74787400',4,NULL,0.016167,1,NULL,5,'[3]','{"format":1,"command":"sort -o \u0001/rows.txt \u0001.in/rows/rows.txt extra.txt","outputs":{"rows":"rows.txt"},"files":[{"name":"rows","path":"\u0001.in/rows/rows.txt","kind":"f","digest":"a3a5e715f0cc574a73c3f9bebb6bc24f32ffd5b67b387244c2c909da779a1478"}]}');
INSERT INTO "results" VALUES(7,X'0578082FBA898C1FAC926DB4D17E34872378BAD8A32D27B5583C30438A022BD1',X'2E66F6B3E39DDD6F0DD79DEB50BE01F416A65AA7A1B3FB7E19F1E6AE4327CD2422EB6D6F64656C2E74787400',7,NULL,0.009313,1,NULL,7,'[]','{"format":1,"command":"cp model.pt \u0001/model.txt","outputs":{"model":"model.txt"},"files":[]}');
INSERT INTO "results" VALUES(8,X'318985E2634598288C8880DF0FE88F1195C77B8E5194F36AE35E24DAA007450F',X'2E663B2B045BA54CB4EEDCA598FF8416A8D3CB45F1BA70A8481783E3522322BF2575726F77732E74787400',8,NULL,0.020688,1,NULL,9,'[3]','{"format":1,"command":"sort -o \u0001/rows.txt \u0001.in/rows/rows.txt extra.txt","outputs":{"rows":"rows.txt"},"files":[{"name":"rows","path":"\u0001.in/rows/rows.txt","kind":"f","digest":"a3a5e715f0cc574a73c3f9bebb6bc24f32ffd5b67b387244c2c909da779a1478"}]}');
INSERT INTO "results" VALUES(9,X'AABCA1BE001FF312E4E36466D72AEC0F4A02C4DA1962E3E177A829A31811DE63',X'2E664355A46B19D348DC2F57C046F8EF63D4538EBB936000F3C9EE954A27460DD865636F756E742E74787400',8,NULL,0.039797,1,NULL,8,'[]','{"format":1,"command":"cat extra.txt | wc -l > \u0001/count.txt","outputs":{"count":"count.txt"},"files":[]}');
INSERT INTO "results" VALUES(10,X'43AB0C8FA9F6B424E2B81E416C5B6C30A1B260B307971043E315D483CAE58243',X'2E668857E22697784169EB40FEF68825D2108C3110F2E7D765A30E16C2DC7872D442726F77732E74787400',8,NULL,0.010743,1,NULL,10,'[1]','{"format":1,"command":"sort -o \u0001/rows.txt \u0001.in/rows/rows.txt extra.txt","outputs":{"rows":"rows.txt"},"files":[{"name":"rows","path":"\u0001.in/rows/rows.txt","kind":"f","digest":"0263829989b6fd954f72baaf2fc64bc2e2f01d692d4de72986ea808f6e99813f"}]}');
CREATE TABLE runs (  id INTEGER PRIMARY KEY AUTOINCREMENT, workflow TEXT NOT NULL, file TEXT NOT NULL,  definition BLOB,  request TEXT,  params BLOB,  status TEXT NOT NULL,  started REAL, ended REAL, host TEXT, pid INTEGER, version TEXT, folder TEXT,  git_commit TEXT, git_branch TEXT, git_remote TEXT, git_dirty INTEGER,  git_prefix TEXT,  git_deleted BLOB,  pruned INTEGER NOT NULL DEFAULT 0,  ran INTEGER, cached INTEGER, failed INTEGER, skipped INTEGER);
INSERT INTO "runs" VALUES(1,'w','w.yaml',X'5FF022008B4683CF37397EF7A903E873E4C007C235279E87AAB23F79E1F98059','{"sets":[],"recipes":[],"targets":[]}',X'132A09592FF1CBCD313EA9232570CD070898913527605751F7DAB58839D4CF6F','done',1.79940891546405601505e+09,1.79940891554099702837e+09,'laptop',16950,'0.2.0','/home/user/project',NULL,NULL,NULL,NULL,NULL,NULL,0,7,0,0,0);
INSERT INTO "runs" VALUES(2,'w','w.yaml',X'5FF022008B4683CF37397EF7A903E873E4C007C235279E87AAB23F79E1F98059','{"sets":[],"recipes":[],"targets":[]}',X'132A09592FF1CBCD313EA9232570CD070898913527605751F7DAB58839D4CF6F','done',1.79940891564729905124e+09,1.79940891572529792783e+09,'laptop',16999,'0.2.0','/home/user/project',NULL,NULL,NULL,NULL,NULL,NULL,0,3,4,0,0);
CREATE INDEX attempts_by_run ON attempts (run);
CREATE INDEX failures_by_path ON attempts (path) WHERE state = 'failed';
CREATE INDEX results_by_key ON results (key);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('runs',2);
INSERT INTO "sqlite_sequence" VALUES('observations',8);
INSERT INTO "sqlite_sequence" VALUES('results',10);
COMMIT;
