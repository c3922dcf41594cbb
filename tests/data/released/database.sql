pragma application_id = 1179995731;
pragma user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE "_sqlite_migrations" (
   "id" INTEGER PRIMARY KEY,
   "migration_set" TEXT,
   "name" TEXT,
   "applied_at" TEXT
);
INSERT INTO "_sqlite_migrations" VALUES(1,'funsearch','searches','2026-12-29 10:30:41.640592+00:00');
INSERT INTO "_sqlite_migrations" VALUES(2,'funsearch','trainings','2026-12-29 10:30:41.643740+00:00');
CREATE TABLE attempts (
    id integer primary key,
    run integer not null references runs,
    sample integer not null,
    island integer,
    origin text not null,
    sampler text not null,
    kind text not null,
    status text not null,
    score real,
    measure real,
    length integer not null,
    duplicate_of integer references attempts,
    prompt integer references prompts,
    tokens integer not null,
    evaluations integer not null,
    fuel integer not null,
    steps integer not null,
    cpu_seconds real not null,
    elapsed real not null,
    hash text,
    source text,
    error text not null,
    feedback text not null,
    output text not null,
    metrics text not null,
    scores text,
    fitnesses text,
    check ((status = 'ok') = (score is not null))
);
INSERT INTO "attempts" VALUES(1,1,0,NULL,'seed','seed','seed','ok',3.73333333333333357013e+01,3.73333333333333357013e+01,66,NULL,NULL,0,1,729,0,0.197554,0.0,'c929c8fb66f7fdee5570312e','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return 0.0
','','','','{"share_of_largest_known":0.6941798941798942}','[16.0,32.0,64.0]',NULL);
INSERT INTO "attempts" VALUES(2,1,4,0,'model','scripted-test-server','rewrite','unparsed',NULL,NULL,0,NULL,1,384,0,0,0,0.0,0.077,NULL,NULL,'the reply holds no function','','','{}',NULL,NULL);
INSERT INTO "attempts" VALUES(3,1,1,0,'model','scripted-test-server','rewrite','ok',3.73333333333333357013e+01,3.73333333333333357013e+01,39,NULL,1,395,1,729,0,0.065304,0.196,'3e9fd7cd27a4e7425967bbdf','def priority(el, n):
    return sum(el)
','','','','{"share_of_largest_known":0.6941798941798942}','[16.0,32.0,64.0]',NULL);
INSERT INTO "attempts" VALUES(4,1,6,1,'model','scripted-test-server','rewrite','ok',3.73333333333333357013e+01,3.73333333333333357013e+01,39,3,2,395,0,729,0,0.0,0.197,'3e9fd7cd27a4e7425967bbdf','def priority(el, n):
    return sum(el)
','','','','{"share_of_largest_known":0.6941798941798942}',NULL,NULL);
INSERT INTO "attempts" VALUES(5,1,2,0,'model','scripted-test-server','rewrite','ok',4.23333333333333357035e+01,4.23333333333333357035e+01,47,NULL,1,404,1,729,0,0.083322,0.398,'acd730e56134795063b0aed0','def priority(el, n):
    return el.count(0) % 3
','','','','{"share_of_largest_known":0.7839285714285715}','[18.0,36.0,73.0]',NULL);
INSERT INTO "attempts" VALUES(6,1,8,1,'model','scripted-test-server','rewrite','ok',4.23333333333333357035e+01,4.23333333333333357035e+01,47,5,2,404,0,729,0,0.0,0.399,'acd730e56134795063b0aed0','def priority(el, n):
    return el.count(0) % 3
','','','','{"share_of_largest_known":0.7839285714285715}',NULL,NULL);
INSERT INTO "attempts" VALUES(7,1,3,0,'model','scripted-test-server','rewrite','error',NULL,NULL,37,NULL,1,395,1,0,0,0.012112,0.426,'f87a1f44014ee02dd2a1a6a1','def priority(el, n):
    return 1 / 0
','line 2: ZeroDivisionError: division by zero','','','{}',NULL,NULL);
INSERT INTO "attempts" VALUES(8,1,7,1,'model','scripted-test-server','rewrite','error',NULL,NULL,37,7,2,395,0,0,0,0.0,0.426,'f87a1f44014ee02dd2a1a6a1','def priority(el, n):
    return 1 / 0
','line 2: ZeroDivisionError: division by zero','','','{}',NULL,NULL);
INSERT INTO "attempts" VALUES(9,1,5,1,'model','scripted-test-server','rewrite','ok',4.66666666666666642973e+01,4.66666666666666642973e+01,84,NULL,2,410,1,729,0,0.072346,0.594,'a4f724f3a00f89c8a9aa3d0d','def priority(el, n):
    return -abs(el.count(0) - n // 3) + 0.1 * (el[0] == el[-1])
','','','','{"share_of_largest_known":0.8588624338624339}','[20.0,38.0,82.0]',NULL);
INSERT INTO "attempts" VALUES(10,2,0,NULL,'seed','seed','seed','ok',0.17671375,0.175,59,NULL,NULL,0,1,101,6629,5.23872,0.0,'a042ae6e0b2e76eb9c7de35d','def policy(obs):
    while True:
        obs = yield MOVE
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,1.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0099,0.0,0.0,1.0099,0.0,1.0098,1.0099,1.0099,1.0098,1.0099,1.0097,1.0098,1.0098,1.0097,1.0098,1.0096,0.0,0.0,1.0096,0.0]');
INSERT INTO "attempts" VALUES(11,2,5,0,'model','scripted-test-server','edit','invalid_output',NULL,NULL,57,NULL,7,446,0.125,0,0,0.006888,0.756,'e338adfab3d08cebc2834e11','def policy(obs):
    while True:
        obs = yield 99
','99 is not an action in Discrete(5)','','','{}',NULL,NULL);
INSERT INTO "attempts" VALUES(12,2,6,1,'model','scripted-test-server','edit','invalid_output',NULL,NULL,57,11,8,446,0,0,0,0.0,0.757,'e338adfab3d08cebc2834e11','def policy(obs):
    while True:
        obs = yield 99
','99 is not an action in Discrete(5)','','','{}',NULL,NULL);
INSERT INTO "attempts" VALUES(13,2,3,1,'mutator','mutator','edit','ok',0.0,0.0,173,NULL,5,0,1,51,8000,0.039181,0.786,'c44275e4ab5f28dad8f97ef1','def policy(obs):
    while True:
        obs = yield PICK
        obs = yield TURN_RIGHT
        if obs.left_clear and obs.markers_present:
            obs = yield PUT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]',NULL);
INSERT INTO "attempts" VALUES(14,2,4,0,'mutator','mutator','edit','ok',0.0631125,0.0625,303,NULL,6,0,1,35,7510,0.033683,0.81,'f3d01c6dbb6de1ea81cd40ab','def policy(obs):
    while True:
        if obs.markers_present:
            obs = yield MOVE
            obs = yield TURN_LEFT
        else:
            obs = yield TURN_LEFT
            obs = yield MOVE
        if obs.right_clear:
            obs = yield PICK
        obs = yield TURN_LEFT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0098,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0098,0.0,0.0,1.0098,1.0098,0.0,1.0098,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(15,2,9,0,'mutator','mutator','edit','ok',0.12618125,0.125,431,NULL,11,0,1,27,7055,0.052348,0.88,'e0c20d6ea6da60bfb63ffb13','def policy(obs):
    while True:
        if obs.front_clear:
            obs = yield MOVE
            while obs.right_clear:
                obs = yield TURN_LEFT
            obs = yield PICK
        elif obs.left_clear:
            obs = yield TURN_LEFT
            obs = yield PUT
            obs = yield PUT
        else:
            obs = yield MOVE
        obs = yield TURN_LEFT
        obs = yield TURN_LEFT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,1.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.009,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.009,0.0,0.0,1.009,1.009,0.0,1.009,1.0099,0.0,0.0,1.0099,0.0,0.0,1.0099,1.0099,0.0,1.0099,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(16,2,2,1,'model','scripted-test-server','edit','ok',0.58018875,0.575,130,NULL,4,469,2,101,7698,0.073951,1.013,'01ff3081b2d74f6aba5077c2','def policy(obs):
    while True:
        obs = yield MOVE if obs.front_clear else TURN_RIGHT if obs.right_clear else TURN_LEFT
','','','','{}','[1.0,1.0,1.0,0.0,1.0,1.0,0.0,0.0,0.0,1.0,1.0,0.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,1.0,1.0,1.0,0.0,0.0,1.0,1.0,0.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,0.0,0.0,1.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,0.0,1.0,1.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,1.0,1.0]','[1.0086,1.0089,1.0089,0.0,1.0089,1.0087,0.0,0.0,0.0,1.0087,1.0088,0.0,0.0,0.0,1.0086,1.0089,0.0,1.009,0.0,1.0085,1.0091,1.009,0.0,0.0,1.0084,1.0092,0.0,0.0,0.0,1.009,1.0067,1.0091,1.0091,1.0087,1.0082,0.0,0.0,0.0,0.0,1.0091,1.0093,0.0,0.0,0.0,0.0,1.0068,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0088,1.0081,1.0094,1.0092,1.0092,0.0,1.0092,1.0099,0.0,0.0,1.0099,1.008,1.0098,1.0099,1.0099,1.0098,1.0099,1.0097,1.0098,1.0098,1.0097,1.0098,1.0096,0.0,0.0,1.0096,1.0079]');
INSERT INTO "attempts" VALUES(17,2,8,0,'model','scripted-test-server','rewrite','ok',0.58018875,0.575,130,16,10,482,0,101,0,0.0,1.014,'01ff3081b2d74f6aba5077c2','def policy(obs):
    while True:
        obs = yield MOVE if obs.front_clear else TURN_RIGHT if obs.right_clear else TURN_LEFT
','','','','{}',NULL,NULL);
INSERT INTO "attempts" VALUES(18,2,1,0,'model','scripted-test-server','rewrite','ok',0.27761375,0.275,95,NULL,3,471,2,101,11818,0.069061,1.048,'7a623139f5a96b252eb36ae4','def policy(obs):
    while True:
        obs = yield MOVE if obs.front_clear else TURN_LEFT
','','','','{}','[1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,1.0,0.0]','[1.0086,0.0,0.0,0.0,0.0,1.0087,0.0,0.0,0.0,0.0,1.0088,0.0,0.0,0.0,0.0,1.0089,0.0,0.0,0.0,0.0,1.0091,0.0,0.0,0.0,0.0,1.0092,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0093,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0094,0.0,0.0,0.0,0.0,1.0099,0.0,0.0,1.0099,0.0,1.0098,1.0099,1.0099,1.0098,1.0099,1.0097,1.0098,1.0098,1.0097,1.0098,1.0096,0.0,0.0,1.0096,0.0]');
INSERT INTO "attempts" VALUES(19,2,7,0,'model','scripted-test-server','edit','ok',0.27761375,0.275,95,18,9,458,0,101,0,0.0,1.049,'7a623139f5a96b252eb36ae4','def policy(obs):
    while True:
        obs = yield MOVE if obs.front_clear else TURN_LEFT
','','','','{}',NULL,NULL);
INSERT INTO "attempts" VALUES(20,2,10,1,'simplify','simplify','simplify','ok',0.58018875,0.575,130,16,12,0,6,101,28996,0.153357,1.234,'01ff3081b2d74f6aba5077c2','def policy(obs):
    while True:
        obs = yield MOVE if obs.front_clear else TURN_RIGHT if obs.right_clear else TURN_LEFT
','','','','{}',NULL,NULL);
INSERT INTO "attempts" VALUES(21,3,0,NULL,'seed','seed','seed','ok',0.17671375,0.175,59,NULL,NULL,0,1,101,6629,0.684273,0.0,'a042ae6e0b2e76eb9c7de35d','def policy(obs):
    while True:
        obs = yield MOVE
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,1.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0099,0.0,0.0,1.0099,0.0,1.0098,1.0099,1.0099,1.0098,1.0099,1.0097,1.0098,1.0098,1.0097,1.0098,1.0096,0.0,0.0,1.0096,0.0]');
INSERT INTO "attempts" VALUES(22,3,1,2,'mutator','mutator','rewrite','ok',0.0,0.0,182,NULL,13,0,1,98,8000,0.033052,0.056,'b9847cac81a1e012367f7ba6','def policy(obs):
    while True:
        while not obs.left_clear:
            obs = yield PICK
        obs = yield PUT
        obs = yield PUT
        obs = yield TURN_RIGHT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]',NULL);
INSERT INTO "attempts" VALUES(23,3,2,2,'mutator','mutator','rewrite','ok',0.0,0.0,224,NULL,14,0,1,101,8000,0.024944,0.084,'8c9f9fce2e25e5d256274e5f','def policy(obs):
    while True:
        obs = yield TURN_LEFT
        if obs.markers_present and not obs.right_clear:
            obs = yield TURN_LEFT
            obs = yield PUT
            obs = yield TURN_LEFT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]',NULL);
INSERT INTO "attempts" VALUES(24,3,3,0,'mutator','mutator','rewrite','ok',0.0,0.0,127,NULL,15,0,1,76,8000,0.022711,0.108,'9d755bd75698377f17b8b238','def policy(obs):
    while True:
        if obs.left_clear:
            obs = yield TURN_LEFT
        obs = yield TURN_LEFT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]',NULL);
INSERT INTO "attempts" VALUES(25,3,4,2,'mutator','mutator','rewrite','ok',0.1262,0.125,132,NULL,16,0,1,51,7040,0.024613,0.134,'d5e43ecb89a7dde7d3827b0f','def policy(obs):
    while True:
        obs = yield MOVE
        if not obs.markers_present:
            obs = yield TURN_RIGHT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,1.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0093,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0093,0.0,0.0,1.0093,1.0093,0.0,1.0093,1.0099,0.0,0.0,1.0099,0.0,0.0,1.0099,1.0099,0.0,1.0099,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(26,3,5,3,'mutator','mutator','rewrite','ok',0.0,0.0,65,NULL,17,0,1,101,8000,0.025924,0.158,'8e464d7ece0c7980d1d6da8a','def policy(obs):
    while True:
        obs = yield TURN_RIGHT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]',NULL);
INSERT INTO "attempts" VALUES(27,3,6,1,'mutator','mutator','rewrite','ok',0.0,0.0,64,NULL,18,0,1,101,8000,0.023595,0.183,'cc03501af0c7fd9b51af1a4b','def policy(obs):
    while True:
        obs = yield TURN_LEFT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]',NULL);
INSERT INTO "attempts" VALUES(28,3,7,1,'mutator','mutator','rewrite','ok',0.06311875,0.0625,127,NULL,19,0,1,100,7505,0.020168,0.205,'e4e58dacb44147d5a88c508c','def policy(obs):
    while True:
        obs = yield MOVE
        if not obs.right_clear:
            obs = yield TURN_LEFT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0099,0.0,0.0,1.0099,0.0,0.0,1.0099,1.0099,0.0,1.0099,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(29,3,8,1,'mutator','mutator','rewrite','ok',0.06305625,0.0625,182,NULL,20,0,1,28,7555,0.025971,0.234,'e0d58c89cbd9b47ddd09ecd0','def policy(obs):
    while True:
        if not obs.front_clear:
            obs = yield PICK
        obs = yield PICK
        obs = yield TURN_RIGHT
        obs = yield MOVE
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0089,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0089,0.0,0.0,1.0089,1.0089,0.0,1.0089,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(30,3,9,0,'mutator','mutator','rewrite','ok',0.0,0.0,86,NULL,21,0,1,51,8000,0.027842,0.265,'83824429a577824723acc027','def policy(obs):
    while True:
        obs = yield PICK
        obs = yield PICK
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]',NULL);
INSERT INTO "attempts" VALUES(31,3,10,3,'mutator','mutator','rewrite','ok',2.01935000000000031139e-01,0.2,87,NULL,22,0,1,100,6452,0.024025,0.296,'7dfed54a464af073d9c12ae9','def policy(obs):
    obs = yield TURN_LEFT
    while True:
        obs = yield MOVE
','','','','{}','[0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,1.0095,1.0095,0.0,1.0095,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0096,0.0,0.0,0.0,1.0096,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0096,1.0097,1.0097,1.0097,1.0097,0.0,0.0,0.0,0.0,0.0,1.0097,0.0,0.0,0.0,0.0,0.0,1.0098,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0098,0.0,0.0,1.0098,1.0098,0.0,1.0098,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(32,3,11,1,'mutator','mutator','rewrite','ok',0.0,0.0,59,NULL,23,0,1,101,8000,0.027791,0.328,'7a0d78dbb9785a7b75f1b32f','def policy(obs):
    while True:
        obs = yield PICK
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]',NULL);
INSERT INTO "attempts" VALUES(33,3,12,2,'mutator','mutator','rewrite','ok',0.0,0.0,64,27,24,0,0,101,0,0.001549,0.332,'cc03501af0c7fd9b51af1a4b','def policy(obs):
    while True:
        obs = yield TURN_LEFT
','','','','{}',NULL,NULL);
INSERT INTO "attempts" VALUES(34,3,13,2,'mutator','mutator','rewrite','ok',0.0,0.0,64,27,25,0,0,101,0,0.002089,0.333,'cc03501af0c7fd9b51af1a4b','def policy(obs):
    while True:
        obs = yield TURN_LEFT
','','','','{}',NULL,NULL);
INSERT INTO "attempts" VALUES(35,3,14,3,'mutator','mutator','rewrite','ok',0.06309375,0.0625,124,NULL,26,0,1,67,7525,0.028724,0.366,'51329a12a9191abf53fdd4e8','def policy(obs):
    while True:
        obs = yield TURN_RIGHT
        if obs.right_clear:
            obs = yield MOVE
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0095,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0095,0.0,0.0,1.0095,1.0095,0.0,1.0095,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(36,3,15,2,'mutator','mutator','rewrite','ok',0.0,0.0,150,NULL,27,0,1,101,8000,0.030658,0.403,'f176fec33fe91f791fadf0ee','def policy(obs):
    while True:
        obs = yield TURN_RIGHT
        while not obs.front_clear and obs.left_clear:
            obs = yield MOVE
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]',NULL);
INSERT INTO "attempts" VALUES(37,3,16,1,'mutator','mutator','rewrite','ok',0.06311875,0.0625,91,NULL,28,0,1,51,7505,0.029134,0.442,'76cfebe48ad18bca64b18a0e','def policy(obs):
    while True:
        obs = yield MOVE
        obs = yield TURN_LEFT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0099,0.0,0.0,1.0099,0.0,0.0,1.0099,1.0099,0.0,1.0099,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(38,3,17,0,'mutator','mutator','rewrite','ok',0.06311875,0.0625,154,NULL,29,0,1,35,7505,0.029965,0.474,'6b9778252857d57658414772','def policy(obs):
    while True:
        obs = yield MOVE
        if obs.left_clear:
            obs = yield TURN_LEFT
        obs = yield TURN_LEFT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0099,0.0,0.0,1.0099,0.0,0.0,1.0099,1.0099,0.0,1.0099,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(39,3,18,1,'mutator','mutator','rewrite','ok',0.06310625,0.0625,149,NULL,30,0,1,26,7515,0.02726,0.504,'1f853111ff8fe18f997d65b1','def policy(obs):
    while True:
        obs = yield TURN_LEFT
        obs = yield PUT
        obs = yield MOVE
        obs = yield TURN_LEFT
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0097,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0097,0.0,0.0,1.0097,1.0097,0.0,1.0097,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(40,3,19,1,'mutator','mutator','rewrite','ok',0.46495875,0.4625,352,NULL,31,0,1,20,6033,0.027122,0.532,'51b399a1c2fe1f59da97a7a8','def policy(obs):
    while True:
        if obs.right_clear and obs.left_clear:
            obs = yield TURN_RIGHT
            obs = yield TURN_RIGHT
        else:
            obs = yield PUT
        if obs.markers_present:
            obs = yield TURN_LEFT
            obs = yield PUT
            obs = yield MOVE
        obs = yield PUT
','','','','{}','[0.0,1.0,1.0,0.0,1.0,0.0,1.0,1.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,1.0,1.0,1.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,0.0,1.0,1.0,1.0,1.0,1.0,0.0,1.0,1.0,0.0,1.0,1.0,0.0,0.0,0.0,1.0,1.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,1.0,0.0,1.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,1.0063,1.0063,0.0,1.0063,0.0,1.001,1.001,1.0005,0.0,0.0,0.0,0.0,1.001,0.0,0.0,0.0,1.0074,0.0,0.0,0.0,1.0074,1.0021,1.0021,0.0,0.0,1.0021,0.0,0.0,1.0074,1.0085,1.0085,1.0085,1.0085,0.0,1.0032,1.0037,1.0037,1.0032,1.0085,0.0,1.0026,1.0026,0.0,1.0037,1.0096,0.0,0.0,0.0,1.0026,1.0043,0.0,0.0,1.0096,0.0,0.0,1.0096,1.0096,1.0043,1.0096,1.0059,0.0,0.0,1.0059,0.0,1.0048,0.0,0.0,1.0048,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(41,3,20,2,'mutator','mutator','rewrite','ok',2.77603750000000037978e-01,0.275,149,NULL,32,0,1,51,5917,0.027443,0.563,'d952b2d07ca86719c4b0b2cf','def policy(obs):
    while True:
        obs = yield MOVE
        if obs.left_clear:
            obs = yield TURN_LEFT
        obs = yield MOVE
','','','','{}','[1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,1.0,0.0]','[1.0085,0.0,0.0,0.0,0.0,1.0086,0.0,0.0,0.0,0.0,1.0087,0.0,0.0,0.0,0.0,1.0088,0.0,0.0,0.0,0.0,1.009,0.0,0.0,0.0,0.0,1.0091,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0092,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0093,0.0,0.0,0.0,0.0,1.0099,0.0,0.0,1.0099,0.0,1.0098,1.0099,1.0099,1.0098,1.0099,1.0097,1.0098,1.0098,1.0097,1.0098,1.0096,0.0,0.0,1.0096,0.0]');
INSERT INTO "attempts" VALUES(42,3,21,3,'mutator','mutator','rewrite','ok',4.79261249999999972004e-01,0.475,150,NULL,33,0,1,73,4591,0.027278,0.592,'ae93b834dc8f27f053bfcd91','def policy(obs):
    obs = yield PUT
    while True:
        obs = yield MOVE
        if not obs.front_clear:
            obs = yield TURN_RIGHT
','','','','{}','[0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,1.0,0.0,1.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,1.0,0.0,1.0,1.0,0.0,1.0,1.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,1.0,1.0]','[0.0,1.0087,1.0087,0.0,1.0087,0.0,0.0,0.0,0.0,1.0085,0.0,0.0,0.0,0.0,1.0084,0.0,0.0,1.0088,0.0,1.0083,0.0,1.0088,0.0,0.0,1.0082,0.0,0.0,0.0,0.0,1.0088,1.0085,1.0089,1.0089,1.0085,1.008,0.0,0.0,0.0,0.0,1.0089,0.0,0.0,0.0,0.0,0.0,1.0086,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0086,1.0079,0.0,1.009,1.009,0.0,1.009,1.0098,0.0,0.0,1.0098,1.0078,1.0097,1.0098,1.0098,1.0097,1.0098,1.0096,1.0097,1.0097,1.0096,1.0097,1.0095,0.0,0.0,1.0095,1.0077]');
INSERT INTO "attempts" VALUES(43,3,22,2,'mutator','mutator','rewrite','ok',2.01840000000000019397e-01,0.2,150,NULL,34,0,1,26,6528,0.026824,0.62,'e6fee455d3e429a3d0247eac','def policy(obs):
    while True:
        obs = yield PUT
        obs = yield TURN_LEFT
        obs = yield MOVE
        obs = yield TURN_RIGHT
','','','','{}','[0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]','[0.0,1.0085,1.0085,0.0,1.0085,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0089,0.0,0.0,0.0,1.0089,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0089,1.0093,1.0093,1.0093,1.0093,0.0,0.0,0.0,0.0,0.0,1.0093,0.0,0.0,0.0,0.0,0.0,1.0097,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0097,0.0,0.0,1.0097,1.0097,0.0,1.0097,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]');
INSERT INTO "attempts" VALUES(44,3,23,1,'mutator','mutator','rewrite','ok',0.0,0.0,496,NULL,35,0,1,97,8000,0.030969,0.652,'9e8c0fcbfc624505f90d73dd','def policy(obs):
    while True:
        while not obs.right_clear:
            obs = yield TURN_RIGHT
            obs = yield PUT
        obs = yield PUT
        if obs.right_clear or obs.front_clear:
            while not obs.left_clear:
                obs = yield PICK
                obs = yield PICK
                obs = yield TURN_LEFT
            while not obs.right_clear:
                obs = yield MOVE
            if obs.front_clear:
                obs = yield MOVE
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0]',NULL);
INSERT INTO "attempts" VALUES(45,3,24,3,'mutator','mutator','rewrite','ok',0.17671375,0.175,112,NULL,36,0,1,101,6629,0.027494,0.682,'6f7bb3eda597c2a9d1e46883','def policy(obs):
    while obs.left_clear:
        obs = yield MOVE
    while True:
        obs = yield MOVE
','','','','{}','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,1.0,0.0]','[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0099,0.0,0.0,1.0099,0.0,1.0098,1.0099,1.0099,1.0098,1.0099,1.0097,1.0098,1.0098,1.0097,1.0098,1.0096,0.0,0.0,1.0096,0.0]');
INSERT INTO "attempts" VALUES(46,4,0,NULL,'seed','seed','seed','ok',12.0,12.0,66,NULL,NULL,0,1,81,0,0.017936,0.0,'c929c8fb66f7fdee5570312e','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return 0.0
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(47,4,1,0,'mutator','mutator','rewrite','ok',12.0,12.0,69,NULL,45,0,1,81,0,0.019377,0.037,'10421b7a30e036bdf276499f','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return 0.0126
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(48,4,2,2,'mutator','mutator','rewrite','ok',12.0,12.0,64,NULL,46,0,1,81,0,0.019288,0.063,'e75642f125fd4d594b6e335e','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return n
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(49,4,3,3,'mutator','mutator','rewrite','ok',12.0,12.0,90,NULL,47,0,1,81,0,0.01963,0.086,'f143e35ba95a580807cf8e9c','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return -(5 * (sum(el) - 0.25 * n))
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(50,4,4,1,'mutator','mutator','rewrite','ok',12.0,12.0,69,NULL,48,0,1,81,0,0.019445,0.111,'6f8b9fa2668a5c3f41875014','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return -0.167
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(51,4,5,2,'mutator','mutator','rewrite','ok',12.0,12.0,86,NULL,49,0,1,81,0,0.019212,0.149,'87468ebbd8704046e6a13101','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return 0.0 * (el.count(1) + n)
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(52,4,6,2,'mutator','mutator','rewrite','ok',12.0,12.0,68,NULL,50,0,1,81,0,0.021365,0.17,'0b0192eb110e6452b552d9c5','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return 0.304
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(53,4,7,3,'mutator','mutator','rewrite','ok',12.0,12.0,99,NULL,51,0,1,405,0,0.020191,0.194,'d98a2d4d7620f5d63b2a66a6','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return sum((entry * entry for entry in el))
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(54,4,8,1,'mutator','mutator','rewrite','ok',12.0,12.0,123,NULL,52,0,1,81,0,0.0228,0.219,'316af5915deddf7e6f6ebec5','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    if el[1] + 0.51 > 10 - n:
        return el.count(1)
    return 0.0
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(55,4,9,2,'mutator','mutator','rewrite','ok',12.0,12.0,88,NULL,53,0,1,81,0,0.021816,0.242,'cee73bc343848615a13a557b','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return 0.71 * n + el[-3] * el[0]
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(56,4,10,0,'mutator','mutator','rewrite','ok',12.0,12.0,78,NULL,54,0,1,81,0,0.020621,0.264,'bd1abc9a9785b70e95e8339d','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return sum(el) - 0.093
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(57,4,11,2,'mutator','mutator','rewrite','ok',12.0,12.0,85,NULL,55,0,1,81,0,0.022343,0.289,'454c56ee77efe104de4e952d','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return n - -1 * (sum(el) * n)
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
INSERT INTO "attempts" VALUES(58,4,12,2,'mutator','mutator','rewrite','ok',12.0,12.0,131,NULL,56,0,1,81,0,0.02335,0.311,'593f5236547233106fcf76f3','def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    if el[0] * 0.61 > n:
        return (el[3] == el[-3]) * 11
    return 0.102
','','','','{"share_of_largest_known":0.8444444444444444}','[8.0,16.0]',NULL);
CREATE TABLE checkpoints (
    training integer primary key references trainings,
    data blob not null
);
CREATE TABLE curves (
    training integer not null references trainings,
    seed integer not null,
    steps integer not null,
    mean_return real not null,
    primary key (training, seed, steps)
) without rowid;
INSERT INTO "curves" VALUES(1,0,500,3.33333333333333314829e-01);
CREATE TABLE events (
    id integer primary key,
    run integer not null references runs,
    sample integer not null,
    kind text not null,
    message text not null,
    data text not null
);
CREATE TABLE parents (
    child integer not null references attempts,
    position integer not null,
    parent integer not null references attempts,
    primary key (child, position)
) without rowid;
INSERT INTO "parents" VALUES(2,0,1);
INSERT INTO "parents" VALUES(3,0,1);
INSERT INTO "parents" VALUES(4,0,1);
INSERT INTO "parents" VALUES(5,0,1);
INSERT INTO "parents" VALUES(6,0,1);
INSERT INTO "parents" VALUES(7,0,1);
INSERT INTO "parents" VALUES(8,0,1);
INSERT INTO "parents" VALUES(9,0,1);
INSERT INTO "parents" VALUES(11,0,10);
INSERT INTO "parents" VALUES(12,0,10);
INSERT INTO "parents" VALUES(13,0,10);
INSERT INTO "parents" VALUES(14,0,10);
INSERT INTO "parents" VALUES(15,0,10);
INSERT INTO "parents" VALUES(16,0,10);
INSERT INTO "parents" VALUES(17,0,10);
INSERT INTO "parents" VALUES(18,0,10);
INSERT INTO "parents" VALUES(19,0,10);
INSERT INTO "parents" VALUES(20,0,16);
INSERT INTO "parents" VALUES(22,0,21);
INSERT INTO "parents" VALUES(23,0,21);
INSERT INTO "parents" VALUES(24,0,21);
INSERT INTO "parents" VALUES(25,0,21);
INSERT INTO "parents" VALUES(26,0,21);
INSERT INTO "parents" VALUES(27,0,21);
INSERT INTO "parents" VALUES(28,0,21);
INSERT INTO "parents" VALUES(29,0,21);
INSERT INTO "parents" VALUES(30,0,21);
INSERT INTO "parents" VALUES(31,0,21);
INSERT INTO "parents" VALUES(32,0,21);
INSERT INTO "parents" VALUES(33,1,21);
INSERT INTO "parents" VALUES(34,1,21);
INSERT INTO "parents" VALUES(35,1,21);
INSERT INTO "parents" VALUES(36,1,21);
INSERT INTO "parents" VALUES(37,1,21);
INSERT INTO "parents" VALUES(38,1,21);
INSERT INTO "parents" VALUES(39,1,21);
INSERT INTO "parents" VALUES(40,1,21);
INSERT INTO "parents" VALUES(41,1,21);
INSERT INTO "parents" VALUES(42,0,21);
INSERT INTO "parents" VALUES(43,1,21);
INSERT INTO "parents" VALUES(44,1,21);
INSERT INTO "parents" VALUES(45,0,21);
INSERT INTO "parents" VALUES(38,0,24);
INSERT INTO "parents" VALUES(33,0,25);
INSERT INTO "parents" VALUES(34,0,25);
INSERT INTO "parents" VALUES(36,0,25);
INSERT INTO "parents" VALUES(41,0,25);
INSERT INTO "parents" VALUES(43,0,25);
INSERT INTO "parents" VALUES(35,0,26);
INSERT INTO "parents" VALUES(37,0,28);
INSERT INTO "parents" VALUES(40,0,28);
INSERT INTO "parents" VALUES(39,0,29);
INSERT INTO "parents" VALUES(44,0,29);
INSERT INTO "parents" VALUES(42,1,31);
INSERT INTO "parents" VALUES(45,1,31);
INSERT INTO "parents" VALUES(47,0,46);
INSERT INTO "parents" VALUES(48,0,46);
INSERT INTO "parents" VALUES(49,0,46);
INSERT INTO "parents" VALUES(50,0,46);
INSERT INTO "parents" VALUES(51,0,46);
INSERT INTO "parents" VALUES(52,0,46);
INSERT INTO "parents" VALUES(53,0,46);
INSERT INTO "parents" VALUES(54,0,46);
INSERT INTO "parents" VALUES(55,0,46);
INSERT INTO "parents" VALUES(56,1,46);
INSERT INTO "parents" VALUES(57,0,46);
INSERT INTO "parents" VALUES(58,1,46);
INSERT INTO "parents" VALUES(56,0,47);
INSERT INTO "parents" VALUES(57,1,48);
INSERT INTO "parents" VALUES(58,0,48);
CREATE TABLE prompts (
    id integer primary key,
    run integer not null references runs,
    first_sample integer not null,
    samples integer not null,
    basis integer not null,
    island integer not null,
    kind text not null,
    sampler text not null,
    parents text not null,
    notes text not null,
    text text not null,
    unique (run, first_sample)
);
INSERT INTO "prompts" VALUES(1,1,1,4,0,0,'rewrite','','[1]','','The Python file below states a task, then shows numbered versions of the function `priority`, from the lowest score to the highest. It ends with the header of the next version.

Write that next version so that it scores higher than those before it. Keep its parameters. Do not call the earlier versions: they will not exist when yours runs. Answer with one Python code block that holds the whole function, with any imports and helpers that it needs, and no tests or examples.

```python
"""Find a large cap set: vectors of n digits from 0 to 2, no three of which add up to zero modulo 3.

The set is built greedily. Vectors are taken from the highest `priority(el, n)` to the lowest, ties in
lexicographic order, and one is skipped if it would complete such a triple. The score is the size of the set.
"""

import itertools
import math  # noqa: F401 - for programs
import numbers

import numpy as np


def priority_v0(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return 0.0


def priority_v1(el: tuple[int, ...], n: int) -> float:
    """Improved version of `priority_v0`."""
```
');
INSERT INTO "prompts" VALUES(2,1,5,4,0,1,'rewrite','','[1]','','The Python file below states a task, then shows numbered versions of the function `priority`, from the lowest score to the highest. It ends with the header of the next version.

Write that next version so that it scores higher than those before it. Keep its parameters. Do not call the earlier versions: they will not exist when yours runs. Answer with one Python code block that holds the whole function, with any imports and helpers that it needs, and no tests or examples.

```python
"""Find a large cap set: vectors of n digits from 0 to 2, no three of which add up to zero modulo 3.

The set is built greedily. Vectors are taken from the highest `priority(el, n)` to the lowest, ties in
lexicographic order, and one is skipped if it would complete such a triple. The score is the size of the set.
"""

import itertools
import math  # noqa: F401 - for programs
import numbers

import numpy as np


def priority_v0(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return 0.0


def priority_v1(el: tuple[int, ...], n: int) -> float:
    """Improved version of `priority_v0`."""
```
');
INSERT INTO "prompts" VALUES(3,2,1,1,0,0,'rewrite','scripted-test-server','[10]','The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #','The Python file below states a task, then shows numbered versions of the function `policy`, from the lowest score to the highest. It ends with the header of the next version.

Write that next version so that it scores higher than those before it. Keep its parameters. Do not call the earlier versions: they will not exist when yours runs. Answer with one Python code block that holds the whole function, with any imports and helpers that it needs, and no tests or examples.

```python
"""Karel must reach the marker in a maze whose corridors are one cell wide.

`policy` is a generator: it yields an action and is sent the next observation. An observation has four
flags: `front_clear`, `left_clear`, `right_clear` (no wall on that side) and `markers_present` (on this cell).
Moving into a wall does nothing. The grid may have any size, and fewer steps are better.
"""

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


def policy_v0(obs):
    while True:
        obs = yield MOVE


def policy_v1(obs):
    """Improved version of `policy_v0`."""
```

The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #
');
INSERT INTO "prompts" VALUES(4,2,2,1,0,1,'edit','scripted-test-server','[10]','The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #','Improve a program so that it scores higher. You may change any of `policy`, and add imports and helpers. Keep the names, parameters and kinds of result of whatever is used from outside.

This code states the task and runs first:

```python
"""Karel must reach the marker in a maze whose corridors are one cell wide.

`policy` is a generator: it yields an action and is sent the next observation. An observation has four
flags: `front_clear`, `left_clear`, `right_clear` (no wall on that side) and `markers_present` (on this cell).
Moving into a wall does nothing. The grid may have any size, and fewer steps are better.
"""

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)
```

Make one small improvement. Answer with one or more blocks of exactly this form, which are applied in order:

<<<<<<< SEARCH
lines copied from the program, enough of them to occur only once
=======
the lines that take their place
>>>>>>> REPLACE

The program:

```python
def policy(obs):
    while True:
        obs = yield MOVE
```

The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #
');
INSERT INTO "prompts" VALUES(5,2,3,1,0,1,'edit','mutator','[10]','','');
INSERT INTO "prompts" VALUES(6,2,4,1,0,0,'edit','mutator','[10]','','');
INSERT INTO "prompts" VALUES(7,2,5,1,0,0,'edit','scripted-test-server','[10]','The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #','Improve a program so that it scores higher. You may change any of `policy`, and add imports and helpers. Keep the names, parameters and kinds of result of whatever is used from outside.

This code states the task and runs first:

```python
"""Karel must reach the marker in a maze whose corridors are one cell wide.

`policy` is a generator: it yields an action and is sent the next observation. An observation has four
flags: `front_clear`, `left_clear`, `right_clear` (no wall on that side) and `markers_present` (on this cell).
Moving into a wall does nothing. The grid may have any size, and fewer steps are better.
"""

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)
```

Make one small improvement. Answer with one or more blocks of exactly this form, which are applied in order:

<<<<<<< SEARCH
lines copied from the program, enough of them to occur only once
=======
the lines that take their place
>>>>>>> REPLACE

The program:

```python
def policy(obs):
    while True:
        obs = yield MOVE
```

The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #
');
INSERT INTO "prompts" VALUES(8,2,6,1,0,1,'edit','scripted-test-server','[10]','The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #','Improve a program so that it scores higher. You may change any of `policy`, and add imports and helpers. Keep the names, parameters and kinds of result of whatever is used from outside.

This code states the task and runs first:

```python
"""Karel must reach the marker in a maze whose corridors are one cell wide.

`policy` is a generator: it yields an action and is sent the next observation. An observation has four
flags: `front_clear`, `left_clear`, `right_clear` (no wall on that side) and `markers_present` (on this cell).
Moving into a wall does nothing. The grid may have any size, and fewer steps are better.
"""

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)
```

Make one small improvement. Answer with one or more blocks of exactly this form, which are applied in order:

<<<<<<< SEARCH
lines copied from the program, enough of them to occur only once
=======
the lines that take their place
>>>>>>> REPLACE

The program:

```python
def policy(obs):
    while True:
        obs = yield MOVE
```

The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #
');
INSERT INTO "prompts" VALUES(9,2,7,1,0,0,'edit','scripted-test-server','[10]','The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #','Improve a program so that it scores higher. You may change any of `policy`, and add imports and helpers. Keep the names, parameters and kinds of result of whatever is used from outside.

This code states the task and runs first:

```python
"""Karel must reach the marker in a maze whose corridors are one cell wide.

`policy` is a generator: it yields an action and is sent the next observation. An observation has four
flags: `front_clear`, `left_clear`, `right_clear` (no wall on that side) and `markers_present` (on this cell).
Moving into a wall does nothing. The grid may have any size, and fewer steps are better.
"""

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)
```

Make one small improvement. Answer with one or more blocks of exactly this form, which are applied in order:

<<<<<<< SEARCH
lines copied from the program, enough of them to occur only once
=======
the lines that take their place
>>>>>>> REPLACE

The program:

```python
def policy(obs):
    while True:
        obs = yield MOVE
```

The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #
');
INSERT INTO "prompts" VALUES(10,2,8,1,0,0,'rewrite','scripted-test-server','[10]','The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #','The Python file below states a task, then shows numbered versions of the function `policy`, from the lowest score to the highest. It ends with the header of the next version.

Write that next version so that it scores higher than those before it. Keep its parameters. Do not call the earlier versions: they will not exist when yours runs. Answer with one Python code block that holds the whole function, with any imports and helpers that it needs, and no tests or examples.

```python
"""Karel must reach the marker in a maze whose corridors are one cell wide.

`policy` is a generator: it yields an action and is sent the next observation. An observation has four
flags: `front_clear`, `left_clear`, `right_clear` (no wall on that side) and `markers_present` (on this cell).
Moving into a wall does nothing. The grid may have any size, and fewer steps are better.
"""

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


def policy_v0(obs):
    while True:
        obs = yield MOVE


def policy_v1(obs):
    """Improved version of `policy_v0`."""
```

The last program shown scores 0.176714.

Its lowest score is 0, on 66 of 80 training instances. One of them starts like this:
# # # # # # # #
# # # # # # # #
# G . . . . # #
# # # # # . # #
# . # . # . # #
# . # . # . # #
# > . . . . # #
# # # # # # # #
');
INSERT INTO "prompts" VALUES(11,2,9,1,0,0,'edit','mutator','[10]','','');
INSERT INTO "prompts" VALUES(12,2,10,1,9,1,'simplify','simplify','[16]','25','');
INSERT INTO "prompts" VALUES(13,3,1,1,0,2,'rewrite','','[21]','','');
INSERT INTO "prompts" VALUES(14,3,2,1,0,2,'rewrite','','[21]','','');
INSERT INTO "prompts" VALUES(15,3,3,1,0,0,'rewrite','','[21]','','');
INSERT INTO "prompts" VALUES(16,3,4,1,0,2,'rewrite','','[21]','','');
INSERT INTO "prompts" VALUES(17,3,5,1,0,3,'rewrite','','[21]','','');
INSERT INTO "prompts" VALUES(18,3,6,1,0,1,'rewrite','','[21]','','');
INSERT INTO "prompts" VALUES(19,3,7,1,0,1,'rewrite','','[21]','','');
INSERT INTO "prompts" VALUES(20,3,8,1,0,1,'rewrite','','[21]','','');
INSERT INTO "prompts" VALUES(21,3,9,1,1,0,'rewrite','','[21]','','');
INSERT INTO "prompts" VALUES(22,3,10,1,2,3,'rewrite','','[21]','','');
INSERT INTO "prompts" VALUES(23,3,11,1,3,1,'rewrite','','[21]','','');
INSERT INTO "prompts" VALUES(24,3,12,1,4,2,'rewrite','','[25,21]','','');
INSERT INTO "prompts" VALUES(25,3,13,1,5,2,'rewrite','','[25,21]','','');
INSERT INTO "prompts" VALUES(26,3,14,1,6,3,'rewrite','','[26,21]','','');
INSERT INTO "prompts" VALUES(27,3,15,1,7,2,'rewrite','','[25,21]','','');
INSERT INTO "prompts" VALUES(28,3,16,1,8,1,'rewrite','','[28,21]','','');
INSERT INTO "prompts" VALUES(29,3,17,1,9,0,'rewrite','','[24,21]','','');
INSERT INTO "prompts" VALUES(30,3,18,1,10,1,'rewrite','','[29,21]','','');
INSERT INTO "prompts" VALUES(31,3,19,1,11,1,'rewrite','','[28,21]','','');
INSERT INTO "prompts" VALUES(32,3,20,1,12,2,'rewrite','','[25,21]','','');
INSERT INTO "prompts" VALUES(33,3,21,1,13,3,'rewrite','','[21,31]','','');
INSERT INTO "prompts" VALUES(34,3,22,1,14,2,'rewrite','','[25,21]','','');
INSERT INTO "prompts" VALUES(35,3,23,1,15,1,'rewrite','','[29,21]','','');
INSERT INTO "prompts" VALUES(36,3,24,1,16,3,'rewrite','','[21,31]','','');
INSERT INTO "prompts" VALUES(37,3,25,1,17,0,'rewrite','','[38,21]','','');
INSERT INTO "prompts" VALUES(38,3,26,1,18,3,'rewrite','','[21,31]','','');
INSERT INTO "prompts" VALUES(39,3,27,1,19,1,'rewrite','','[21,40]','','');
INSERT INTO "prompts" VALUES(40,3,28,1,20,2,'rewrite','','[21,41]','','');
INSERT INTO "prompts" VALUES(41,3,29,1,21,2,'rewrite','','[21,41]','','');
INSERT INTO "prompts" VALUES(42,3,30,1,22,2,'rewrite','','[43,41]','','');
INSERT INTO "prompts" VALUES(43,3,31,1,23,2,'rewrite','','[43,41]','','');
INSERT INTO "prompts" VALUES(44,3,32,1,24,1,'rewrite','','[21,40]','','');
INSERT INTO "prompts" VALUES(45,4,1,1,0,0,'rewrite','','[46]','','');
INSERT INTO "prompts" VALUES(46,4,2,1,0,2,'rewrite','','[46]','','');
INSERT INTO "prompts" VALUES(47,4,3,1,0,3,'rewrite','','[46]','','');
INSERT INTO "prompts" VALUES(48,4,4,1,0,1,'rewrite','','[46]','','');
INSERT INTO "prompts" VALUES(49,4,5,1,0,2,'rewrite','','[46]','','');
INSERT INTO "prompts" VALUES(50,4,6,1,0,2,'rewrite','','[46]','','');
INSERT INTO "prompts" VALUES(51,4,7,1,0,3,'rewrite','','[46]','','');
INSERT INTO "prompts" VALUES(52,4,8,1,0,1,'rewrite','','[46]','','');
INSERT INTO "prompts" VALUES(53,4,9,1,1,2,'rewrite','','[46]','','');
INSERT INTO "prompts" VALUES(54,4,10,1,2,0,'rewrite','','[47,46]','','');
INSERT INTO "prompts" VALUES(55,4,11,1,3,2,'rewrite','','[46,48]','','');
INSERT INTO "prompts" VALUES(56,4,12,1,4,2,'rewrite','','[48,46]','','');
INSERT INTO "prompts" VALUES(57,4,13,1,5,0,'rewrite','','[46,47]','','');
INSERT INTO "prompts" VALUES(58,4,14,1,6,2,'rewrite','','[52,48]','','');
INSERT INTO "prompts" VALUES(59,4,15,1,7,3,'rewrite','','[46,49]','','');
INSERT INTO "prompts" VALUES(60,4,16,1,8,3,'rewrite','','[46,53]','','');
INSERT INTO "prompts" VALUES(61,4,17,1,9,3,'rewrite','','[46,53]','','');
INSERT INTO "prompts" VALUES(62,4,18,1,10,0,'rewrite','','[46,47]','','');
INSERT INTO "prompts" VALUES(63,4,19,1,11,3,'rewrite','','[46,53]','','');
INSERT INTO "prompts" VALUES(64,4,20,1,12,3,'rewrite','','[46,49]','','');
CREATE TABLE replies (
    id integer primary key,
    run integer not null references runs,
    sample integer not null,
    content text not null,
    finish_reason text not null,
    reasoning text not null,
    prompt_tokens integer not null,
    completion_tokens integer not null,
    cost real not null,
    seconds real not null,
    unique (run, sample)
);
INSERT INTO "replies" VALUES(1,1,1,'```python
def priority(el, n):
    return sum(el)
```','stop','',377,18,0.0,2.30528780000440747244e-02);
INSERT INTO "replies" VALUES(2,1,2,'Count the zeros.
```python
def priority(el, n):
    return el.count(0) % 3
```','stop','',377,27,0.0,0.0278505960000075);
INSERT INTO "replies" VALUES(3,1,3,'```python
def priority(el, n):
    return 1 / 0
```','stop','',377,18,0.0,1.5626202000021294225e-02);
INSERT INTO "replies" VALUES(4,1,4,'I cannot improve it.','stop','',377,7,0.0,2.00277600000617894693e-02);
INSERT INTO "replies" VALUES(5,1,5,'```python
def priority(el, n):
    return -abs(el.count(0) - n // 3) + 0.1 * (el[0] == el[-1])
```','stop','',377,33,0.0,1.3189222000050904171e-02);
INSERT INTO "replies" VALUES(6,1,6,'```python
def priority(el, n):
    return sum(el)
```','stop','',377,18,0.0,2.41732869999395916238e-02);
INSERT INTO "replies" VALUES(7,1,7,'```python
def priority(el, n):
    return 1 / 0
```','stop','',377,18,0.0,1.52209990000073958071e-02);
INSERT INTO "replies" VALUES(8,1,8,'Count the zeros.
```python
def priority(el, n):
    return el.count(0) % 3
```','stop','',377,27,0.0,9.63452500002404121914e-03);
INSERT INTO "replies" VALUES(9,2,2,'```python
def policy(obs):
    while True:
        obs = yield MOVE if obs.front_clear else TURN_RIGHT if obs.right_clear else TURN_LEFT
```','stop','',422,47,0.0,6.79753499999833366018e-02);
INSERT INTO "replies" VALUES(10,2,1,'```python
def policy(obs):
    while True:
        obs = yield MOVE if obs.front_clear else TURN_LEFT
```','stop','',435,36,0.0,7.6525819000039518869e-02);
INSERT INTO "replies" VALUES(11,2,5,'```python
def policy(obs):
    while True:
        obs = yield 99
```','stop','',422,24,0.0,5.95767260000457099522e-02);
INSERT INTO "replies" VALUES(12,2,8,'```python
def policy(obs):
    while True:
        obs = yield MOVE if obs.front_clear else TURN_RIGHT if obs.right_clear else TURN_LEFT
```','stop','',435,47,0.0,2.69006610000133150606e-02);
INSERT INTO "replies" VALUES(13,2,7,'```python
def policy(obs):
    while True:
        obs = yield MOVE if obs.front_clear else TURN_LEFT
```','stop','',422,36,0.0,4.26137829999788664281e-02);
INSERT INTO "replies" VALUES(14,2,6,'```python
def policy(obs):
    while True:
        obs = yield 99
```','stop','',422,24,0.0,5.08694930000501699396e-02);
CREATE TABLE results (
    policy text not null,
    digest text not null,
    split text not null,
    status text not null,
    score real,
    ci_low real,
    ci_high real,
    episodes integer not null,
    scores text not null,
    metrics text not null,
    details text not null,
    error text not null,
    primary key (policy, digest, split)
);
INSERT INTO "results" VALUES('9','61e504497012164b','train','ok',4.66666666666666642973e+01,-3.25665532218569140363e+01,1.25899886555190249732e+02,3,'[20.0,38.0,82.0]','{"share_of_largest_known":0.8588624338624339}','[]','');
INSERT INTO "results" VALUES('9','61e504497012164b','validation','ok',158.0,NULL,NULL,1,'[158.0]','{"share_of_largest_known":0.6694915254237288}','[{"share_of_largest_known":0.6694915254237288}]','');
INSERT INTO "results" VALUES('9','61e504497012164b','ood','ok',318.0,NULL,NULL,1,'[318.0]','{"share_of_largest_known":0.62109375}','[{"share_of_largest_known":0.62109375}]','');
INSERT INTO "results" VALUES('16','8bfa91eeac2817d7','train','ok',0.575,4.65692898465688620568e-01,6.7743438210398221333e-01,80,'[1.0,1.0,1.0,0.0,1.0,1.0,0.0,0.0,0.0,1.0,1.0,0.0,0.0,0.0,1.0,1.0,0.0,1.0,0.0,1.0,1.0,1.0,0.0,0.0,1.0,1.0,0.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,0.0,0.0,1.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,0.0,1.0,1.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,1.0,1.0]','{}','[{"seed":0,"steps":14,"size":64},{"seed":1,"steps":11,"size":64},{"seed":2,"steps":11,"size":64},{"seed":3,"steps":100,"size":64},{"seed":4,"steps":11,"size":64},{"seed":5,"steps":13,"size":64},{"seed":6,"steps":100,"size":64},{"seed":7,"steps":100,"size":64},{"seed":8,"steps":100,"size":64},{"seed":9,"steps":13,"size":64},{"seed":10,"steps":12,"size":64},{"seed":11,"steps":100,"size":64},{"seed":12,"steps":100,"size":64},{"seed":13,"steps":100,"size":64},{"seed":14,"steps":14,"size":64},{"seed":15,"steps":11,"size":64},{"seed":16,"steps":100,"size":64},{"seed":17,"steps":10,"size":64},{"seed":18,"steps":100,"size":64},{"seed":19,"steps":15,"size":64},{"seed":20,"steps":9,"size":64},{"seed":21,"steps":10,"size":64},{"seed":22,"steps":100,"size":64},{"seed":23,"steps":100,"size":64},{"seed":24,"steps":16,"size":64},{"seed":25,"steps":8,"size":64},{"seed":26,"steps":100,"size":64},{"seed":27,"steps":100,"size":64},{"seed":28,"steps":100,"size":64},{"seed":29,"steps":10,"size":64},{"seed":30,"steps":33,"size":64},{"seed":31,"steps":9,"size":64},{"seed":32,"steps":9,"size":64},{"seed":33,"steps":13,"size":64},{"seed":34,"steps":18,"size":64},{"seed":35,"steps":100,"size":64},{"seed":36,"steps":100,"size":64},{"seed":37,"steps":100,"size":64},{"seed":38,"steps":100,"size":64},{"seed":39,"steps":9,"size":64},{"seed":40,"steps":7,"size":64},{"seed":41,"steps":100,"size":64},{"seed":42,"steps":100,"size":64},{"seed":43,"steps":100,"size":64},{"seed":44,"steps":100,"size":64},{"seed":45,"steps":32,"size":64},{"seed":46,"steps":100,"size":64},{"seed":47,"steps":100,"size":64},{"seed":48,"steps":100,"size":64},{"seed":49,"steps":100,"size":64},{"seed":50,"steps":100,"size":64},{"seed":51,"steps":100,"size":64},{"seed":52,"steps":100,"size":64},{"seed":53,"steps":12,"size":64},{"seed":54,"steps":19,"size":64},{"seed":55,"steps":6,"size":64},{"seed":56,"steps":8,"size":64},{"seed":57,"steps":8,"size":64},{"seed":58,"steps":100,"size":64},{"seed":59,"steps":8,"size":64},{"seed":60,"steps":1,"size":64},{"seed":61,"steps":100,"size":64},{"seed":62,"steps":100,"size":64},{"seed":63,"steps":1,"size":64},{"seed":64,"steps":20,"size":64},{"seed":65,"steps":2,"size":64},{"seed":66,"steps":1,"size":64},{"seed":67,"steps":1,"size":64},{"seed":68,"steps":2,"size":64},{"seed":69,"steps":1,"size":64},{"seed":70,"steps":3,"size":64},{"seed":71,"steps":2,"size":64},{"seed":72,"steps":2,"size":64},{"seed":73,"steps":3,"size":64},{"seed":74,"steps":2,"size":64},{"seed":75,"steps":4,"size":64},{"seed":76,"steps":100,"size":64},{"seed":77,"steps":100,"size":64},{"seed":78,"steps":4,"size":64},{"seed":79,"steps":21,"size":64}]','');
INSERT INTO "results" VALUES('42','8bfa91eeac2817d7','train','ok',0.475,3.69247332974075748168e-01,5.83043573502700640531e-01,80,'[0.0,1.0,1.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,1.0,0.0,1.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,1.0,0.0,1.0,1.0,0.0,1.0,1.0,0.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,1.0,1.0]','{}','[{"seed":0,"steps":100,"size":64},{"seed":1,"steps":13,"size":64},{"seed":2,"steps":13,"size":64},{"seed":3,"steps":100,"size":64},{"seed":4,"steps":13,"size":64},{"seed":5,"steps":100,"size":64},{"seed":6,"steps":100,"size":64},{"seed":7,"steps":100,"size":64},{"seed":8,"steps":100,"size":64},{"seed":9,"steps":15,"size":64},{"seed":10,"steps":100,"size":64},{"seed":11,"steps":100,"size":64},{"seed":12,"steps":100,"size":64},{"seed":13,"steps":100,"size":64},{"seed":14,"steps":16,"size":64},{"seed":15,"steps":100,"size":64},{"seed":16,"steps":100,"size":64},{"seed":17,"steps":12,"size":64},{"seed":18,"steps":100,"size":64},{"seed":19,"steps":17,"size":64},{"seed":20,"steps":100,"size":64},{"seed":21,"steps":12,"size":64},{"seed":22,"steps":100,"size":64},{"seed":23,"steps":100,"size":64},{"seed":24,"steps":18,"size":64},{"seed":25,"steps":100,"size":64},{"seed":26,"steps":100,"size":64},{"seed":27,"steps":100,"size":64},{"seed":28,"steps":100,"size":64},{"seed":29,"steps":12,"size":64},{"seed":30,"steps":15,"size":64},{"seed":31,"steps":11,"size":64},{"seed":32,"steps":11,"size":64},{"seed":33,"steps":15,"size":64},{"seed":34,"steps":20,"size":64},{"seed":35,"steps":100,"size":64},{"seed":36,"steps":100,"size":64},{"seed":37,"steps":100,"size":64},{"seed":38,"steps":100,"size":64},{"seed":39,"steps":11,"size":64},{"seed":40,"steps":100,"size":64},{"seed":41,"steps":100,"size":64},{"seed":42,"steps":100,"size":64},{"seed":43,"steps":100,"size":64},{"seed":44,"steps":100,"size":64},{"seed":45,"steps":14,"size":64},{"seed":46,"steps":100,"size":64},{"seed":47,"steps":100,"size":64},{"seed":48,"steps":100,"size":64},{"seed":49,"steps":100,"size":64},{"seed":50,"steps":100,"size":64},{"seed":51,"steps":100,"size":64},{"seed":52,"steps":100,"size":64},{"seed":53,"steps":14,"size":64},{"seed":54,"steps":21,"size":64},{"seed":55,"steps":100,"size":64},{"seed":56,"steps":10,"size":64},{"seed":57,"steps":10,"size":64},{"seed":58,"steps":100,"size":64},{"seed":59,"steps":10,"size":64},{"seed":60,"steps":2,"size":64},{"seed":61,"steps":100,"size":64},{"seed":62,"steps":100,"size":64},{"seed":63,"steps":2,"size":64},{"seed":64,"steps":22,"size":64},{"seed":65,"steps":3,"size":64},{"seed":66,"steps":2,"size":64},{"seed":67,"steps":2,"size":64},{"seed":68,"steps":3,"size":64},{"seed":69,"steps":2,"size":64},{"seed":70,"steps":4,"size":64},{"seed":71,"steps":3,"size":64},{"seed":72,"steps":3,"size":64},{"seed":73,"steps":4,"size":64},{"seed":74,"steps":3,"size":64},{"seed":75,"steps":5,"size":64},{"seed":76,"steps":100,"size":64},{"seed":77,"steps":100,"size":64},{"seed":78,"steps":5,"size":64},{"seed":79,"steps":23,"size":64}]','');
INSERT INTO "results" VALUES('48','61e504497012164b','train','ok',12.0,-3.88248189446987765913e+01,6.28248189446987765922e+01,2,'[8.0,16.0]','{"share_of_largest_known":0.8444444444444444}','[]','');
INSERT INTO "results" VALUES('t1','8bfa91eeac2817d7','train','ok',0.175,1.07206364409779292268e-01,2.72575419788313344504e-01,80,'[0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,1.0,0.0,0.0,1.0,0.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,1.0,0.0,0.0,1.0,0.0]','{}','[{"seed":0,"steps":100,"size":64},{"seed":1,"steps":100,"size":64},{"seed":2,"steps":100,"size":64},{"seed":3,"steps":100,"size":64},{"seed":4,"steps":100,"size":64},{"seed":5,"steps":100,"size":64},{"seed":6,"steps":100,"size":64},{"seed":7,"steps":100,"size":64},{"seed":8,"steps":100,"size":64},{"seed":9,"steps":100,"size":64},{"seed":10,"steps":100,"size":64},{"seed":11,"steps":100,"size":64},{"seed":12,"steps":100,"size":64},{"seed":13,"steps":100,"size":64},{"seed":14,"steps":100,"size":64},{"seed":15,"steps":100,"size":64},{"seed":16,"steps":100,"size":64},{"seed":17,"steps":100,"size":64},{"seed":18,"steps":100,"size":64},{"seed":19,"steps":100,"size":64},{"seed":20,"steps":100,"size":64},{"seed":21,"steps":100,"size":64},{"seed":22,"steps":100,"size":64},{"seed":23,"steps":100,"size":64},{"seed":24,"steps":100,"size":64},{"seed":25,"steps":100,"size":64},{"seed":26,"steps":100,"size":64},{"seed":27,"steps":100,"size":64},{"seed":28,"steps":100,"size":64},{"seed":29,"steps":100,"size":64},{"seed":30,"steps":100,"size":64},{"seed":31,"steps":100,"size":64},{"seed":32,"steps":100,"size":64},{"seed":33,"steps":100,"size":64},{"seed":34,"steps":100,"size":64},{"seed":35,"steps":100,"size":64},{"seed":36,"steps":100,"size":64},{"seed":37,"steps":100,"size":64},{"seed":38,"steps":100,"size":64},{"seed":39,"steps":100,"size":64},{"seed":40,"steps":100,"size":64},{"seed":41,"steps":100,"size":64},{"seed":42,"steps":100,"size":64},{"seed":43,"steps":100,"size":64},{"seed":44,"steps":100,"size":64},{"seed":45,"steps":100,"size":64},{"seed":46,"steps":100,"size":64},{"seed":47,"steps":100,"size":64},{"seed":48,"steps":100,"size":64},{"seed":49,"steps":100,"size":64},{"seed":50,"steps":100,"size":64},{"seed":51,"steps":100,"size":64},{"seed":52,"steps":100,"size":64},{"seed":53,"steps":100,"size":64},{"seed":54,"steps":100,"size":64},{"seed":55,"steps":100,"size":64},{"seed":56,"steps":100,"size":64},{"seed":57,"steps":100,"size":64},{"seed":58,"steps":100,"size":64},{"seed":59,"steps":100,"size":64},{"seed":60,"steps":1,"size":64},{"seed":61,"steps":100,"size":64},{"seed":62,"steps":100,"size":64},{"seed":63,"steps":1,"size":64},{"seed":64,"steps":100,"size":64},{"seed":65,"steps":2,"size":64},{"seed":66,"steps":1,"size":64},{"seed":67,"steps":1,"size":64},{"seed":68,"steps":2,"size":64},{"seed":69,"steps":1,"size":64},{"seed":70,"steps":3,"size":64},{"seed":71,"steps":2,"size":64},{"seed":72,"steps":2,"size":64},{"seed":73,"steps":3,"size":64},{"seed":74,"steps":2,"size":64},{"seed":75,"steps":4,"size":64},{"seed":76,"steps":100,"size":64},{"seed":77,"steps":100,"size":64},{"seed":78,"steps":4,"size":64},{"seed":79,"steps":100,"size":64}]','');
CREATE TABLE runs (
    id integer primary key,
    spec integer not null references specs,
    sampler text not null,
    strategy text not null,
    settings text not null,
    identity text not null,
    inputs text,
    isolation text not null,
    state text not null,
    message text not null default '',
    started text not null,
    seconds real not null default 0,
    version text not null
);
INSERT INTO "runs" VALUES(1,1,'scripted-test-server','funsearch','{"search":{"strategy":"funsearch","seed":0,"islands":2,"functions_per_prompt":2,"samples_per_prompt":4,"cluster_temperature":0.1,"temperature_period":30000,"length_temperature":1.0,"reset_period":400,"tune_every":0,"concurrency":2},"budget":{"samples":8,"time":null,"target":null,"tokens":null,"cost":null},"endpoint":{"base_url":"http://127.0.0.1:9/v1","model":null,"mode":"chat","temperature":null,"max_tokens":null,"patience":600.0,"request_timeout":600.0,"input_price":0.0,"output_price":0.0,"replicas":[]},"replay":null}','{"cluster_temperature": 0.1, "functions_per_prompt": 2, "islands": 2, "length_temperature": 1.0, "mode": "chat", "options": {}, "replay": null, "reset_period": 400, "sampler": "scripted-test-server", "samples_per_prompt": 4, "seed": 0, "strategy": "funsearch", "temperature": null, "temperature_period": 30000, "tune_every": 0}',NULL,'separate','finished','samples','2026-12-29T10:30:45+00:00',5.9616966900000534224e-01,'0.1.0');
INSERT INTO "runs" VALUES(2,2,'scripted-test-server','adaptive','{"search":{"strategy":"adaptive","seed":0,"islands":2,"functions_per_prompt":2,"samples_per_prompt":1,"cluster_temperature":0.1,"temperature_period":30000,"length_temperature":1.0,"reset_period":400,"tune_every":0,"concurrency":8,"migration_period":25,"models_only":false,"feedback":true,"repair":true,"summary_every":20,"first_stage":0.125,"simplify":25},"budget":{"samples":10,"time":null,"target":null,"tokens":null,"cost":null},"endpoint":{"base_url":"http://127.0.0.1:9/v1","model":null,"mode":"chat","temperature":null,"max_tokens":null,"patience":600.0,"request_timeout":600.0,"input_price":0.0,"output_price":0.0,"replicas":[]},"replay":null}','{"cluster_temperature": 0.1, "feedback": true, "first_stage": 0.125, "functions_per_prompt": 2, "islands": 2, "length_temperature": 1.0, "migration_period": 25, "mode": "chat", "models_only": false, "options": {}, "repair": true, "replay": null, "reset_period": 400, "sampler": "scripted-test-server", "samples_per_prompt": 1, "seed": 0, "simplify": 25, "strategy": "adaptive", "summary_every": 20, "temperature": null, "temperature_period": 30000, "tune_every": 0}',NULL,'separate','finished','samples','2026-12-29T10:30:53+00:00',1.23450880200005030928e+00,'0.1.0');
INSERT INTO "runs" VALUES(3,2,'mutator','funsearch','{"search":{"strategy":"funsearch","seed":3,"islands":4,"functions_per_prompt":2,"samples_per_prompt":1,"cluster_temperature":0.1,"temperature_period":30000,"length_temperature":0.2,"reset_period":2500,"tune_every":0,"concurrency":8},"budget":{"samples":24,"time":null,"target":null,"tokens":null,"cost":null},"endpoint":null,"replay":null}','{"cluster_temperature": 0.1, "functions_per_prompt": 2, "islands": 4, "length_temperature": 0.2, "options": {}, "replay": null, "reset_period": 2500, "sampler": "mutator", "samples_per_prompt": 1, "seed": 3, "strategy": "funsearch", "temperature_period": 30000, "tune_every": 0}',NULL,'separate','finished','samples','2026-12-29T10:30:56+00:00',6.84753920000048310612e-01,'0.1.0');
INSERT INTO "runs" VALUES(4,1,'mutator','funsearch','{"search":{"strategy":"funsearch","seed":0,"islands":4,"functions_per_prompt":2,"samples_per_prompt":1,"cluster_temperature":0.1,"temperature_period":30000,"length_temperature":0.2,"reset_period":2500,"tune_every":0,"concurrency":8},"budget":{"samples":12,"time":null,"target":null,"tokens":null,"cost":null},"endpoint":null,"replay":null}','{"cluster_temperature": 0.1, "functions_per_prompt": 2, "inputs": "21fa2eb01b2eefd6", "islands": 4, "length_temperature": 0.2, "options": {}, "replay": null, "reset_period": 2500, "sampler": "mutator", "samples_per_prompt": 1, "seed": 0, "strategy": "funsearch", "temperature_period": 30000, "tune_every": 0}','[3, 4]','separate','finished','samples','2026-12-29T10:30:57+00:00',3.13686415000006491027e-01,'0.1.0');
CREATE TABLE specs (
    id integer primary key,
    name text not null,
    path text not null,
    digest text not null,
    options text not null,
    text text not null,
    function text not null,
    interface text not null,
    observation_names text,
    prelude text not null
);
INSERT INTO "specs" VALUES(1,'cap_set','/installed/specs/cap_set.py','61e504497012164b','{}','"""Find a large cap set: vectors of n digits from 0 to 2, no three of which add up to zero modulo 3.

The set is built greedily. Vectors are taken from the highest `priority(el, n)` to the lowest, ties in
lexicographic order, and one is skipped if it would complete such a triple. The score is the size of the set.
"""

import itertools
import math  # noqa: F401 - for programs
import numbers

import numpy as np

import funsearch
from funsearch.samplers.blocks import SEARCH


@funsearch.evolve
def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return 0.0


def third(a, b):
    """The vector that adds up to zero with these two."""
    return tuple(-(x + y) % 3 for x, y in zip(a, b, strict=True))


def checked_priority(el, n):
    value = priority(el, n)
    value = value.item() if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 else value
    if not isinstance(value, numbers.Real) or value != value:
        raise funsearch.InvalidOutput(f"the priority of {el} is not a number")
    return value


def greedy_cap(n):
    vectors = sorted(itertools.product(range(3), repeat=n), key=lambda el: -checked_priority(el, n))
    cap: list[tuple[int, ...]] = []
    blocked: set[tuple[int, ...]] = set()
    for vector in vectors:
        if vector not in blocked:
            blocked.update(third(vector, other) for other in cap)
            cap.append(vector)
    return cap


def verified_size(cap, n):
    """Checks the definition itself, whatever built the set."""
    if not all(len(each) == n and all(type(x) is int and 0 <= x <= 2 for x in each) for each in cap):
        raise funsearch.InvalidOutput(f"a vector does not have {n} digits from 0 to 2")
    if len(members := set(map(tuple, cap))) < len(cap):
        raise funsearch.InvalidOutput("a vector occurs twice")
    if any(third(a, b) in members for a, b in itertools.combinations(members, 2)):
        raise funsearch.InvalidOutput("three vectors add up to zero")
    return len(members)


@funsearch.run(splits={"train": [4, 5, 6], "validation": [7], "ood": [8]}, search=SEARCH | {"samples": 300})
def evaluate(n: int) -> dict[str, float]:
    if type(n) is not int or not 1 <= n <= 10:
        raise funsearch.FunsearchError(f"an input of cap_set is a dimension from 1 to 10, not {n!r}")
    largest_known = (2, 4, 9, 20, 45, 112, 236, 512)  # proven to be the largest up to 6 dimensions
    size = verified_size(greedy_cap(n), n)
    return {"score": size} | ({"share_of_largest_known": size / largest_known[n - 1]} if n <= 8 else {})
','priority','plain',NULL,'import itertools
import math  # noqa: F401 - for programs
import numbers

import numpy as np


def priority(el: tuple[int, ...], n: int) -> float:
    """Return how early the vector `el` is tried."""
    return 0.0


def third(a, b):
    """The vector that adds up to zero with these two."""
    return tuple(-(x + y) % 3 for x, y in zip(a, b, strict=True))
');
INSERT INTO "specs" VALUES(2,'maze','/installed/specs/maze.py','8bfa91eeac2817d7','{}','"""Karel must reach the marker in a maze whose corridors are one cell wide.

`policy` is a generator: it yields an action and is sent the next observation. An observation has four
flags: `front_clear`, `left_clear`, `right_clear` (no wall on that side) and `markers_present` (on this cell).
Moving into a wall does nothing. The grid may have any size, and fewer steps are better.
"""

import funsearch
from funsearch.samplers.blocks import KAREL, SEARCH

MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


@funsearch.evolve(blocks=KAREL)
def policy(obs):
    while True:
        obs = yield MOVE


def grids(side: int, max_steps: int) -> funsearch.Split:
    return funsearch.Split("funsearch/Maze-v0", 100, height=side, width=side, max_steps=max_steps)


@funsearch.run(
    splits={
        "train": grids(8, 100).but(episodes=80, starts="paper"),  # five mazes, with every goal
        "validation": grids(24, 5760),
        "ood": grids(100, 100_000),
    },
    sized=lambda side: grids(side, 10 * side**2).but(episodes=10),
    sizes=(12, 24, 48, 96),
    baseline="ppo",
    search=SEARCH | {"samples": 1000},
    fuel=200_000,
)
def evaluate(episode: funsearch.Episode) -> dict[str, float]:
    score = round(episode.total_reward, 9)
    haste = 1 - episode.steps / 100 if episode.info["success"] else 0
    return {"score": score, "fitness": score + 0.01 * haste}
','policy','step','["front_clear","left_clear","right_clear","markers_present"]','MOVE, TURN_LEFT, TURN_RIGHT, PICK, PUT = range(5)


def policy(obs):
    while True:
        obs = yield MOVE
');
CREATE TABLE trained (
    id integer primary key,
    training integer not null references trainings,
    seed integer not null,
    data blob not null,
    unique (training, seed)
);
INSERT INTO "trained" VALUES(1,1,0,X'504B03042D0000000000000021003852156EFFFFFFFFFFFFFFFF0A0014006865616465722E6E70790100100060020000000000006002000000000000934E554D5059010076007B276465736372273A20273C55313230272C2027666F727472616E5F6F72646572273A2046616C73652C20277368617065273A2028292C207D2020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200A7B000000220000006F00000062000000730000006500000072000000760000006100000074000000690000006F0000006E000000220000003A0000002000000022000000220000002C0000002000000022000000610000006300000074000000690000006F0000006E00000073000000220000003A000000200000005B000000300000002C00000020000000310000002C00000020000000320000002C00000020000000330000002C00000020000000340000005D0000002C00000020000000220000006C0000006100000073000000740000005F000000610000006300000074000000690000006F0000006E000000220000003A00000020000000740000007200000075000000650000002C000000200000002200000063000000610000007400000065000000670000006F00000072000000690000006500000073000000220000003A000000200000005B0000005D0000002C0000002000000022000000700000006C000000610000006E000000650000005F00000061000000780000006900000073000000220000003A000000200000006E000000750000006C0000006C0000002C00000020000000220000007300000063000000610000006C00000065000000220000003A00000020000000310000002E000000300000007D000000504B03042D00000000000000210060417162FFFFFFFFFFFFFFFF130014006163746F722E302E776569676874732E6E70790100100020010000000000002001000000000000934E554D5059010076007B276465736372273A20273C6634272C2027666F727472616E5F6F72646572273A2046616C73652C20277368617065273A202831302C2034292C207D2020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200A4F9BB33DE79817BE37C194BE4F959CBE2BDF4A3E172B853EA18D8B3D1756133ED2BCE83C44328C3E14174D3E196DA1BEC956673E58A097BEF6D2143E9E3D53BE96846A3E7AA1E13CB81A01BEF9A94DBDF8ED97BE3E9C75BE8FD9DA3DF7B9C23DD3AE983D10509BBDF358A13E84D49B3E6892EB3D9B19C83D1454F43DC57C95BD1A4D6CBE8B210E3EDFFB7D3C8C9EF6BDF438FFBBECA57A3E15608D3EBBCEB8BD504B03042D000000000000002100BAE925D0FFFFFFFFFFFFFFFF100014006163746F722E302E626961732E6E70790100100090000000000000009000000000000000934E554D5059010076007B276465736372273A20273C6634272C2027666F727472616E5F6F72646572273A2046616C73652C20277368617065273A2028312C2034292C207D202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200A31E1E138D08ECBBA497EA0399EFC87BA504B03042D00000000000000210082CA3174FFFFFFFFFFFFFFFF130014006163746F722E312E776569676874732E6E707901001000C000000000000000C000000000000000934E554D5059010076007B276465736372273A20273C6634272C2027666F727472616E5F6F72646572273A2046616C73652C20277368617065273A2028342C2034292C207D202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200AC6EB903D5A7535BE93BBC43D80FB23BE3283DFBDEA05C93E88FD8ABEE23AFC3D4105D5BE2ED1AA3E0149943E55D785BE774EC13EFAA4E1BE74C327BE0542B4BE504B03042D000000000000002100DEEA5865FFFFFFFFFFFFFFFF100014006163746F722E312E626961732E6E70790100100090000000000000009000000000000000934E554D5059010076007B276465736372273A20273C6634272C2027666F727472616E5F6F72646572273A2046616C73652C20277368617065273A2028312C2034292C207D202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200A7619E4B9DD9B05B9C329123B9B8C183B504B03042D000000000000002100BC55D298FFFFFFFFFFFFFFFF130014006163746F722E322E776569676874732E6E707901001000D000000000000000D000000000000000934E554D5059010076007B276465736372273A20273C6634272C2027666F727472616E5F6F72646572273A2046616C73652C20277368617065273A2028342C2035292C207D202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200AC61A88BB175040BB38C09FBB49451F3B1CE96E3B80B93F3B2A4B223B63868B3B686F99BBD4975BBB8809413B2453B43BF73591BB4C01AEBB34C667BBB795B23BAD1F89BBA02F1DBB4A51823B9B9B693B504B03042D000000000000002100C14A8250FFFFFFFFFFFFFFFF100014006163746F722E322E626961732E6E70790100100094000000000000009400000000000000934E554D5059010076007B276465736372273A20273C6634272C2027666F727472616E5F6F72646572273A2046616C73652C20277368617065273A2028312C2035292C207D202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020202020200A8D07833BD6F8823BD27082BBAAFB82BB540583BB504B01022D032D0000000000000021003852156E60020000600200000A00000000000000000000008001000000006865616465722E6E7079504B01022D032D00000000000000210060417162200100002001000013000000000000000000000080019C0200006163746F722E302E776569676874732E6E7079504B01022D032D000000000000002100BAE925D090000000900000001000000000000000000000008001010400006163746F722E302E626961732E6E7079504B01022D032D00000000000000210082CA3174C0000000C00000001300000000000000000000008001D30400006163746F722E312E776569676874732E6E7079504B01022D032D000000000000002100DEEA586590000000900000001000000000000000000000008001D80500006163746F722E312E626961732E6E7079504B01022D032D000000000000002100BC55D298D0000000D00000001300000000000000000000008001AA0600006163746F722E322E776569676874732E6E7079504B01022D032D000000000000002100C14A825094000000940000001000000000000000000000008001BF0700006163746F722E322E626961732E6E7079504B05060000000007000700B5010000950800000000');
CREATE TABLE trainings (
    id integer primary key,
    spec integer not null references specs,
    task text not null,
    method text not null,
    settings text not null,
    first_seed integer not null,
    seeds integer not null,
    budget integer not null,
    steps integer not null default 0,
    cpu_seconds real not null default 0,
    started text not null,
    version text not null
);
INSERT INTO "trainings" VALUES(1,2,'bed2be8b04e47e8d','ppo','{"observation":"","reward_mode":"","last_action":true,"action_resolution":3,"hidden":4,"critic_hidden":64,"layers":2,"rollout":500,"epochs":4,"learning_rate":0.001,"anneal":true,"gamma":0.99,"gae_lambda":0.95,"clip":0.1,"entropy":0.1,"value_weight":0.5,"l1":0.0,"max_grad_norm":0.5,"reward_scale":1.0}',0,1,200,500,4.366877512,'2026-12-29T10:31:04+00:00','0.1.0');
CREATE UNIQUE INDEX "idx__sqlite_migrations_migration_set_name"
    ON "_sqlite_migrations" ("migration_set", "name");
CREATE UNIQUE INDEX attempts_by_sample on attempts (run, sample) where sample > 0;
CREATE INDEX attempts_by_run on attempts (run);
CREATE INDEX attempts_by_score on attempts (run, score desc, length);
CREATE INDEX attempts_by_status on attempts (run, status, sample);
CREATE INDEX parents_by_parent on parents (parent);
CREATE VIEW candidates as
select a.id, a.run, a.sample, a.island, a.origin, a.sampler, a.kind, a.status, a.score, a.measure,
    a.length, a.duplicate_of, a.tokens, r.cost, a.evaluations, a.fuel, a.steps, a.cpu_seconds, a.elapsed,
    coalesce(p.parents, '[]') as parents, a.source, a.error, a.feedback, a.output, a.metrics,
    coalesce(a.scores, o.scores) as scores,
    coalesce(a.fitnesses, a.scores, o.fitnesses, o.scores) as fitnesses,
    nullif(p.text, '') as prompt, r.content as reply, r.reasoning, r.finish_reason
from attempts a
left join attempts o on o.id = a.duplicate_of
left join prompts p on p.id = a.prompt
left join replies r on r.run = a.run and r.sample = a.sample;
COMMIT;
