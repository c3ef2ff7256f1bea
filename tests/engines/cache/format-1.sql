BEGIN TRANSACTION;
CREATE TABLE about (model TEXT PRIMARY KEY);
INSERT INTO "about" VALUES('hf:sample');
CREATE TABLE answers (key BLOB PRIMARY KEY, value TEXT, sum INTEGER);
INSERT INTO "answers" VALUES(X'1CC9A6C227DB195ED125F24DDF72E0B7561112B7','{"reply": {"text": "hi", "reasoning": "greet", "cut_off": true, "capped_at": 9, "prompt_tokens": 4, "output_tokens": 2}}',4081813793);
INSERT INTO "answers" VALUES(X'4C5BCFE5B9E79334FE09ED4997708EF5366F0B99','{"scores": {"logprobs": [-0.5, -Infinity], "text": "", "prompt_tokens": 3}}',366032568);
INSERT INTO "answers" VALUES(X'62745BD563E026DDE7E6FE671C27ADFF6D31D7BE','{"room": 2045}',3278307313);
COMMIT;
PRAGMA user_version = 1;
