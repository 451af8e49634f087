-- A journal of replank 0.1.0, as sqlite3's .dump gives it. It holds every kind of event of that release.
PRAGMA user_version = 1;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        pipeline TEXT NOT NULL,
        cluster TEXT NOT NULL,
        entry TEXT NOT NULL,
        sources TEXT NOT NULL,
        closed INTEGER NOT NULL DEFAULT 0
    ) STRICT;
INSERT INTO runs VALUES(1,'drain','https://127.0.0.1:6443','drain.yaml','{"files":{"drain.yaml":"steps:\n  lock: { uses: kube/lock }\n  drain: { uses: kube/drain, needs: lock, with: { node: web-0 } }\n"},"pipelines":{}}',1);
INSERT INTO runs VALUES(2,'night','','night.yaml','{"files":{"night.yaml":"# The workflow of the unfinished run in journal-1.sql, which has pinned this text.\ninputs:\n  to: { type: version }\n  rest: { type: duration }\n  share: { type: amount }\n  token: { type: secret }\nsteps:\n  flaky:\n    uses: core/exec\n    retry: { attempts: 2, delay: 1ms }\n    with: { command: [sh, -c, \"echo flaky >> log; [ -e tried ] || { touch tried; false; }\"] }\n  never: { uses: core/assert, if: \"${{ false }}\", with: { that: false } }\n  look: { uses: core/verdict, with: { findings: [] } }\n  ask: { uses: core/approve, needs: [flaky, never, look], with: { message: Go on? } }\n  kept:\n    uses: core/script\n    needs: ask\n    with:\n      args: { to: \"${{ inputs.to }}\", rest: \"${{ inputs.rest }}\", share: \"${{ inputs.share }}\" }\n      source: log(\"keeping\"); args\n  each:\n    needs: kept\n    for_each: { items: [a, b] }\n    uses: core/exec\n    with: { command: [sh, -c, echo each >> log] }\n    undo: { uses: core/exec, with: { command: [sh, -c, echo undo >> log] } }\n  pause:\n    uses: core/exec\n    needs: each\n    commit: true\n    with: { command: [sh, -c, echo pause >> log] }\n    defer: { uses: core/exec, with: { command: [sh, -c, echo resume >> log] } }\n  work:\n    uses: core/exec\n    needs: pause\n    with:\n      command: [sh, -c, \"until [ -e go ]; do sleep 0.1; done; echo work with $TOKEN >> log\"]\n      env: { TOKEN: \"${{ inputs.token }}\" }\noutputs:\n  kept:\n    - ${{ steps.kept.outputs.value.to.minor }}\n    - ${{ steps.kept.outputs.value.rest.seconds }}\n    - ${{ steps.kept.outputs.value.share.of(7) }}\n"},"pipelines":{}}',1);
INSERT INTO runs VALUES(3,'night','','night.yaml','{"files":{"night.yaml":"# The workflow of the unfinished run in journal-1.sql, which has pinned this text.\ninputs:\n  to: { type: version }\n  rest: { type: duration }\n  share: { type: amount }\n  token: { type: secret }\nsteps:\n  flaky:\n    uses: core/exec\n    retry: { attempts: 2, delay: 1ms }\n    with: { command: [sh, -c, \"echo flaky >> log; [ -e tried ] || { touch tried; false; }\"] }\n  never: { uses: core/assert, if: \"${{ false }}\", with: { that: false } }\n  look: { uses: core/verdict, with: { findings: [] } }\n  ask: { uses: core/approve, needs: [flaky, never, look], with: { message: Go on? } }\n  kept:\n    uses: core/script\n    needs: ask\n    with:\n      args: { to: \"${{ inputs.to }}\", rest: \"${{ inputs.rest }}\", share: \"${{ inputs.share }}\" }\n      source: log(\"keeping\"); args\n  each:\n    needs: kept\n    for_each: { items: [a, b] }\n    uses: core/exec\n    with: { command: [sh, -c, echo each >> log] }\n    undo: { uses: core/exec, with: { command: [sh, -c, echo undo >> log] } }\n  pause:\n    uses: core/exec\n    needs: each\n    commit: true\n    with: { command: [sh, -c, echo pause >> log] }\n    defer: { uses: core/exec, with: { command: [sh, -c, echo resume >> log] } }\n  work:\n    uses: core/exec\n    needs: pause\n    with:\n      command: [sh, -c, \"until [ -e go ]; do sleep 0.1; done; echo work with $TOKEN >> log\"]\n      env: { TOKEN: \"${{ inputs.token }}\" }\noutputs:\n  kept:\n    - ${{ steps.kept.outputs.value.to.minor }}\n    - ${{ steps.kept.outputs.value.rest.seconds }}\n    - ${{ steps.kept.outputs.value.share.of(7) }}\n"},"pipelines":{}}',0);
CREATE TABLE events (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs,
        event TEXT NOT NULL
    ) STRICT;
INSERT INTO events VALUES(1,1,'{"event":"run_started","run":1,"pipeline":"drain","cluster":"https://127.0.0.1:6443","operator":"operator@desk","command":"replank run drain.yaml --kubeconfig kubeconfig --state-dir .","resumed":false,"inputs":{},"hooks":null,"changes":[],"time":"2026-12-25T19:16:14.816806863Z","path":"","attempt":0}');
INSERT INTO events VALUES(2,1,'{"event":"step_started","uses":"kube/lock","effect":"waits","time":"2026-12-25T19:16:14.816978439Z","path":"lock","attempt":1}');
INSERT INTO events VALUES(3,1,'{"event":"remembered","key":"kube/lock","value":true,"time":"2026-12-25T19:16:14.947744956Z","path":"","attempt":0}');
INSERT INTO events VALUES(4,1,'{"event":"step_succeeded","outputs":{},"time":"2026-12-25T19:16:14.95099943Z","path":"lock","attempt":1}');
INSERT INTO events VALUES(5,1,'{"event":"step_started","uses":"kube/drain","effect":"changes","time":"2026-12-25T19:16:14.951043786Z","path":"drain","attempt":1}');
INSERT INTO events VALUES(6,1,'{"event":"cleanup_owed","id":1,"kind":"defer","step":"drain","declared":false,"block":"","uses":"kube/unmark","with":{"marks":["cordoned"],"node":"web-0"},"timeout":"10m","time":"2026-12-25T19:16:14.953414051Z","path":"drain","attempt":1}');
INSERT INTO events VALUES(7,1,'{"event":"cleanup_dismissed","id":1,"time":"2026-12-25T19:16:14.974723914Z","path":"drain","attempt":1}');
INSERT INTO events VALUES(8,1,'{"event":"step_succeeded","outputs":{},"time":"2026-12-25T19:16:14.974753018Z","path":"drain","attempt":1}');
INSERT INTO events VALUES(9,1,'{"event":"run_finished","status":"succeeded","outputs":{},"failures":[],"owed":[],"time":"2026-12-25T19:16:14.993038741Z","path":"","attempt":0}');
INSERT INTO events VALUES(10,2,'{"event":"run_started","run":2,"pipeline":"night","cluster":"","operator":"operator@desk","command":"replank run night.yaml --set ''to=1.30'' --set ''rest=90s'' --set ''share=33%'' --set token=*** --state-dir .","resumed":false,"inputs":{"rest":{"$duration":"1m30s"},"share":{"$amount":"33%"},"to":{"$version":"1.30"},"token":{"$secret":[{"input":"token"}]}},"hooks":null,"changes":[],"time":"2026-12-25T19:16:23.72972065Z","path":"","attempt":0}');
INSERT INTO events VALUES(11,2,'{"event":"step_started","uses":"core/exec","effect":"changes","time":"2026-12-25T19:16:23.729820479Z","path":"flaky","attempt":1}');
INSERT INTO events VALUES(12,2,'{"event":"waiting","what":"`sh` to finish","time":"2026-12-25T19:16:23.732574837Z","path":"flaky","attempt":1}');
INSERT INTO events VALUES(13,2,'{"event":"step_skipped","time":"2026-12-25T19:16:23.73533196Z","path":"never","attempt":0}');
INSERT INTO events VALUES(14,2,'{"event":"step_started","uses":"core/verdict","effect":"reads","time":"2026-12-25T19:16:23.73536605Z","path":"look","attempt":1}');
INSERT INTO events VALUES(15,2,'{"event":"observed","name":"findings","value":[],"time":"2026-12-25T19:16:23.739572394Z","path":"look","attempt":1}');
INSERT INTO events VALUES(16,2,'{"event":"step_succeeded","outputs":{"findings":[]},"time":"2026-12-25T19:16:23.739595959Z","path":"look","attempt":1}');
INSERT INTO events VALUES(17,2,'{"event":"step_failed","error":{"kind":"transient","message":"`sh` exited with code 1"},"origin":"flaky","retry_in":"1ms","time":"2026-12-25T19:16:23.774304867Z","path":"flaky","attempt":1}');
INSERT INTO events VALUES(18,2,'{"event":"step_started","uses":"core/exec","effect":"changes","time":"2026-12-25T19:16:23.791010413Z","path":"flaky","attempt":2}');
INSERT INTO events VALUES(19,2,'{"event":"waiting","what":"`sh` to finish","time":"2026-12-25T19:16:23.795930752Z","path":"flaky","attempt":2}');
INSERT INTO events VALUES(20,2,'{"event":"step_succeeded","outputs":{"code":0,"stderr":"","stdout":""},"time":"2026-12-25T19:16:23.797782233Z","path":"flaky","attempt":2}');
INSERT INTO events VALUES(21,2,'{"event":"step_started","uses":"core/approve","effect":"waits","time":"2026-12-25T19:16:23.797813019Z","path":"ask","attempt":1}');
INSERT INTO events VALUES(22,2,'{"event":"approval_requested","message":"Go on?","time":"2026-12-25T19:16:23.798198364Z","path":"ask","attempt":1}');
INSERT INTO events VALUES(23,2,'{"event":"step_failed","error":{"kind":"suspended","message":"this needs an approval: Go on?","help":"give it with `replank approve 2`"},"origin":"ask","retry_in":null,"time":"2026-12-25T19:16:23.798533013Z","path":"ask","attempt":1}');
INSERT INTO events VALUES(24,2,'{"event":"run_finished","status":"suspended","outputs":{},"failures":[{"path":"ask","error":{"kind":"suspended","message":"this needs an approval: Go on?","help":"give it with `replank approve 2`"}}],"owed":[],"time":"2026-12-25T19:16:23.798562738Z","path":"","attempt":0}');
INSERT INTO events VALUES(25,2,'{"event":"run_abandoned","run":2,"time":"2026-12-25T19:16:23.812824389Z","path":"","attempt":0}');
INSERT INTO events VALUES(26,3,'{"event":"run_started","run":3,"pipeline":"night","cluster":"","operator":"operator@desk","command":"replank run night.yaml --set ''to=1.30'' --set ''rest=90s'' --set ''share=33%'' --set token=*** --state-dir .","resumed":false,"inputs":{"rest":{"$duration":"1m30s"},"share":{"$amount":"33%"},"to":{"$version":"1.30"},"token":{"$secret":[{"input":"token"}]}},"hooks":null,"changes":[],"time":"2026-12-25T19:16:23.828019462Z","path":"","attempt":0}');
INSERT INTO events VALUES(27,3,'{"event":"step_started","uses":"core/exec","effect":"changes","time":"2026-12-25T19:16:23.828100212Z","path":"flaky","attempt":1}');
INSERT INTO events VALUES(28,3,'{"event":"waiting","what":"`sh` to finish","time":"2026-12-25T19:16:23.834908557Z","path":"flaky","attempt":1}');
INSERT INTO events VALUES(29,3,'{"event":"step_skipped","time":"2026-12-25T19:16:23.840216333Z","path":"never","attempt":0}');
INSERT INTO events VALUES(30,3,'{"event":"step_started","uses":"core/verdict","effect":"reads","time":"2026-12-25T19:16:23.840256193Z","path":"look","attempt":1}');
INSERT INTO events VALUES(31,3,'{"event":"observed","name":"findings","value":[],"time":"2026-12-25T19:16:23.854654698Z","path":"look","attempt":1}');
INSERT INTO events VALUES(32,3,'{"event":"step_succeeded","outputs":{"findings":[]},"time":"2026-12-25T19:16:23.854692775Z","path":"look","attempt":1}');
INSERT INTO events VALUES(33,3,'{"event":"step_succeeded","outputs":{"code":0,"stderr":"","stdout":""},"time":"2026-12-25T19:16:23.862683974Z","path":"flaky","attempt":1}');
INSERT INTO events VALUES(34,3,'{"event":"step_started","uses":"core/approve","effect":"waits","time":"2026-12-25T19:16:23.862723182Z","path":"ask","attempt":1}');
INSERT INTO events VALUES(35,3,'{"event":"approval_requested","message":"Go on?","time":"2026-12-25T19:16:23.880210094Z","path":"ask","attempt":1}');
INSERT INTO events VALUES(36,3,'{"event":"step_failed","error":{"kind":"suspended","message":"this needs an approval: Go on?","help":"give it with `replank approve 3`"},"origin":"ask","retry_in":null,"time":"2026-12-25T19:16:23.882592557Z","path":"ask","attempt":1}');
INSERT INTO events VALUES(37,3,'{"event":"run_finished","status":"suspended","outputs":{},"failures":[{"path":"ask","error":{"kind":"suspended","message":"this needs an approval: Go on?","help":"give it with `replank approve 3`"}}],"owed":[],"time":"2026-12-25T19:16:23.882646387Z","path":"","attempt":0}');
INSERT INTO events VALUES(38,3,'{"event":"approved","by":"operator@desk","time":"2026-12-25T19:16:23.957274454Z","path":"ask","attempt":1}');
INSERT INTO events VALUES(39,3,'{"event":"run_started","run":3,"pipeline":"night","cluster":"","operator":"operator@desk","command":"replank run night.yaml --set ''to=1.30'' --set ''rest=90s'' --set ''share=33%'' --set token=*** --state-dir .","resumed":true,"inputs":{"rest":{"$duration":"1m30s"},"share":{"$amount":"33%"},"to":{"$version":"1.30"},"token":{"$secret":[{"input":"token"}]}},"hooks":null,"changes":[],"time":"2026-12-25T19:16:24.040249931Z","path":"","attempt":0}');
INSERT INTO events VALUES(40,3,'{"event":"step_skipped","time":"2026-12-25T19:16:24.04030936Z","path":"never","attempt":0}');
INSERT INTO events VALUES(41,3,'{"event":"step_started","uses":"core/verdict","effect":"reads","time":"2026-12-25T19:16:24.040331673Z","path":"look","attempt":2}');
INSERT INTO events VALUES(42,3,'{"event":"observed","name":"findings","value":[],"time":"2026-12-25T19:16:24.047946961Z","path":"look","attempt":2}');
INSERT INTO events VALUES(43,3,'{"event":"step_succeeded","outputs":{"findings":[]},"time":"2026-12-25T19:16:24.04797998Z","path":"look","attempt":2}');
INSERT INTO events VALUES(44,3,'{"event":"step_started","uses":"core/approve","effect":"waits","time":"2026-12-25T19:16:24.048009484Z","path":"ask","attempt":2}');
INSERT INTO events VALUES(45,3,'{"event":"step_succeeded","outputs":{},"time":"2026-12-25T19:16:24.052697707Z","path":"ask","attempt":2}');
INSERT INTO events VALUES(46,3,'{"event":"step_started","uses":"core/script","effect":"changes","time":"2026-12-25T19:16:24.052788733Z","path":"kept","attempt":1}');
INSERT INTO events VALUES(47,3,'{"event":"log","level":"info","message":"keeping","time":"2026-12-25T19:16:24.067713373Z","path":"kept","attempt":1}');
INSERT INTO events VALUES(48,3,'{"event":"step_succeeded","outputs":{"value":{"rest":{"$duration":"1m30s"},"share":{"$amount":"33%"},"to":{"$version":"1.30"}}},"time":"2026-12-25T19:16:24.068325235Z","path":"kept","attempt":1}');
INSERT INTO events VALUES(49,3,'{"event":"step_started","uses":null,"effect":null,"time":"2026-12-25T19:16:24.068338054Z","path":"each","attempt":1}');
INSERT INTO events VALUES(50,3,'{"event":"loop_planned","items":[{"key":"a","value":"a"},{"key":"b","value":"b"}],"time":"2026-12-25T19:16:24.068402731Z","path":"each","attempt":1}');
INSERT INTO events VALUES(51,3,'{"event":"step_started","uses":"core/exec","effect":"changes","time":"2026-12-25T19:16:24.068431824Z","path":"each[a]","attempt":1}');
INSERT INTO events VALUES(52,3,'{"event":"cleanup_owed","id":1,"kind":"undo","step":"each[a]","declared":true,"block":"","uses":"core/exec","with":{"command":["sh","-c","echo undo >> log"],"dir":null,"env":{},"stdin":null},"timeout":"1h","time":"2026-12-25T19:16:24.068437743Z","path":"each[a]","attempt":1}');
INSERT INTO events VALUES(53,3,'{"event":"waiting","what":"`sh` to finish","time":"2026-12-25T19:16:24.069362923Z","path":"each[a]","attempt":1}');
INSERT INTO events VALUES(54,3,'{"event":"step_succeeded","outputs":{"code":0,"stderr":"","stdout":""},"time":"2026-12-25T19:16:24.077648441Z","path":"each[a]","attempt":1}');
INSERT INTO events VALUES(55,3,'{"event":"step_started","uses":"core/exec","effect":"changes","time":"2026-12-25T19:16:24.077696763Z","path":"each[b]","attempt":1}');
INSERT INTO events VALUES(56,3,'{"event":"cleanup_owed","id":2,"kind":"undo","step":"each[b]","declared":true,"block":"","uses":"core/exec","with":{"command":["sh","-c","echo undo >> log"],"dir":null,"env":{},"stdin":null},"timeout":"1h","time":"2026-12-25T19:16:24.077706728Z","path":"each[b]","attempt":1}');
INSERT INTO events VALUES(57,3,'{"event":"waiting","what":"`sh` to finish","time":"2026-12-25T19:16:24.078207975Z","path":"each[b]","attempt":1}');
INSERT INTO events VALUES(58,3,'{"event":"step_succeeded","outputs":{"code":0,"stderr":"","stdout":""},"time":"2026-12-25T19:16:24.081639453Z","path":"each[b]","attempt":1}');
INSERT INTO events VALUES(59,3,'{"event":"step_succeeded","outputs":{"a":{"code":0,"stderr":"","stdout":""},"b":{"code":0,"stderr":"","stdout":""}},"time":"2026-12-25T19:16:24.081661126Z","path":"each","attempt":1}');
INSERT INTO events VALUES(60,3,'{"event":"step_started","uses":"core/exec","effect":"changes","time":"2026-12-25T19:16:24.081694145Z","path":"pause","attempt":1}');
INSERT INTO events VALUES(61,3,'{"event":"undos_dropped","time":"2026-12-25T19:16:24.081699132Z","path":"","attempt":0}');
INSERT INTO events VALUES(62,3,'{"event":"cleanup_owed","id":3,"kind":"defer","step":"pause","declared":true,"block":"","uses":"core/exec","with":{"command":["sh","-c","echo resume >> log"],"dir":null,"env":{},"stdin":null},"timeout":"1h","time":"2026-12-25T19:16:24.08171099Z","path":"pause","attempt":1}');
INSERT INTO events VALUES(63,3,'{"event":"waiting","what":"`sh` to finish","time":"2026-12-25T19:16:24.082216263Z","path":"pause","attempt":1}');
INSERT INTO events VALUES(64,3,'{"event":"step_succeeded","outputs":{"code":0,"stderr":"","stdout":""},"time":"2026-12-25T19:16:24.085922351Z","path":"pause","attempt":1}');
INSERT INTO events VALUES(65,3,'{"event":"step_started","uses":"core/exec","effect":"changes","time":"2026-12-25T19:16:24.090079381Z","path":"work","attempt":1}');
INSERT INTO events VALUES(66,3,'{"event":"waiting","what":"`sh` to finish","time":"2026-12-25T19:16:24.094298965Z","path":"work","attempt":1}');
INSERT INTO events VALUES(67,3,'{"event":"step_stopped","time":"2026-12-25T19:16:26.285066309Z","path":"work","attempt":1}');
INSERT INTO events VALUES(68,3,'{"event":"cleanup_started","id":3,"time":"2026-12-25T19:16:26.285115722Z","path":"pause","attempt":1}');
INSERT INTO events VALUES(69,3,'{"event":"step_started","uses":"core/exec","effect":"changes","time":"2026-12-25T19:16:26.28514097Z","path":"pause:defer","attempt":1}');
INSERT INTO events VALUES(70,3,'{"event":"waiting","what":"`sh` to finish","time":"2026-12-25T19:16:26.289544288Z","path":"pause:defer","attempt":1}');
INSERT INTO events VALUES(71,3,'{"event":"step_succeeded","outputs":{"code":0,"stderr":"","stdout":""},"time":"2026-12-25T19:16:26.302225241Z","path":"pause:defer","attempt":1}');
INSERT INTO events VALUES(72,3,'{"event":"cleanup_paid","id":3,"time":"2026-12-25T19:16:26.3022783Z","path":"pause","attempt":1}');
INSERT INTO events VALUES(73,3,'{"event":"run_finished","status":"interrupted","outputs":{},"failures":[],"owed":[],"time":"2026-12-25T19:16:26.302322246Z","path":"","attempt":0}');
INSERT INTO events VALUES(74,3,'{"event":"run_started","run":3,"pipeline":"night","cluster":"","operator":"operator@desk","command":"replank run night.yaml --set ''to=1.30'' --set ''rest=90s'' --set ''share=33%'' --set token=*** --state-dir .","resumed":true,"inputs":{"rest":{"$duration":"1m30s"},"share":{"$amount":"33%"},"to":{"$version":"1.30"},"token":{"$secret":[{"input":"token"}]}},"hooks":null,"changes":[],"time":"2026-12-25T19:16:26.369665728Z","path":"","attempt":0}');
INSERT INTO events VALUES(75,3,'{"event":"step_started","uses":"core/exec","effect":"changes","time":"2026-12-25T19:16:26.370040897Z","path":"pause","attempt":2}');
INSERT INTO events VALUES(76,3,'{"event":"cleanup_owed","id":4,"kind":"defer","step":"pause","declared":true,"block":"","uses":"core/exec","with":{"command":["sh","-c","echo resume >> log"],"dir":null,"env":{},"stdin":null},"timeout":"1h","time":"2026-12-25T19:16:26.370045054Z","path":"pause","attempt":2}');
INSERT INTO events VALUES(77,3,'{"event":"waiting","what":"`sh` to finish","time":"2026-12-25T19:16:26.374879354Z","path":"pause","attempt":2}');
INSERT INTO events VALUES(78,3,'{"event":"step_succeeded","outputs":{"code":0,"stderr":"","stdout":""},"time":"2026-12-25T19:16:26.379132728Z","path":"pause","attempt":2}');
INSERT INTO events VALUES(79,3,'{"event":"step_started","uses":"core/exec","effect":"changes","time":"2026-12-25T19:16:26.379217885Z","path":"work","attempt":2}');
INSERT INTO events VALUES(80,3,'{"event":"waiting","what":"`sh` to finish","time":"2026-12-25T19:16:26.379676729Z","path":"work","attempt":2}');
CREATE UNIQUE INDEX one_unfinished_run ON runs (pipeline, cluster) WHERE NOT closed;
CREATE INDEX events_of_run ON events (run);
COMMIT;
