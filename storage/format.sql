-- The store's format 1. docs/file-format.md explains it. Tables named tmk_* are Telemark's own; the
-- views are for users. Words such as TIMESTAMP in a column's type tell the CLI how to show it.

CREATE TABLE tmk_state(
  arrival INT, journal_id INT, journal_bytes INT BYTES, batches INT, samples INT, records INT,
  first_ts INT TIMESTAMP, last_ts INT TIMESTAMP);
INSERT INTO tmk_state VALUES(0, 0, 0, 0, 0, 0, NULL, NULL);

CREATE TABLE tmk_openings(arrival INTEGER PRIMARY KEY, wall INT);

CREATE TABLE tmk_hosts(
  id INTEGER PRIMARY KEY, name TEXT UNIQUE, first_seen INT TIMESTAMP, compacted INT DEFAULT 0,
  labels TEXT DEFAULT '{}', cpu_model TEXT, kernel TEXT, architecture TEXT, cpus INT,
  agent_version TEXT, publish_interval_ns INT DURATION,
  info_started INT, info_sequence INT, sources_started INT, sources_sequence INT, holder INT);

-- `repeated` is the batch in which the run last began to report its open spans again, and
-- `repeated_by` is when it must have finished, by the clock of tmk_received's `uptime`.
CREATE TABLE tmk_runs(
  id INTEGER PRIMARY KEY, host INT, agent_id BLOB, run_id INT, boot_id BLOB, kind INT, started INT,
  name TEXT, seat INT, joined INT, began INT, repeated INT, repeated_by INT,
  UNIQUE(host, agent_id, run_id));
CREATE INDEX tmk_runs_by_id ON tmk_runs(run_id, name);
CREATE INDEX tmk_runs_by_start ON tmk_runs(host, kind, started);

CREATE TABLE tmk_received(
  run INT, first INT, last INT, sealed INT, seen INT TIMESTAMP, stopped INT, uptime INT,
  PRIMARY KEY(run, first)) WITHOUT ROWID;

CREATE TABLE tmk_imports(
  run INTEGER PRIMARY KEY, first_arrival INT, arrival INT, abandoned INT,
  batches INT, samples INT, records INT);

-- `was_partial` is as of when the source last gave data. With no `state`, it is no longer listed.
CREATE TABLE tmk_sources(
  host INT, source TEXT, state TEXT, reason TEXT, was_partial INT,
  PRIMARY KEY(host, source)) WITHOUT ROWID;

CREATE TABLE tmk_gaps(
  ts INT TIMESTAMP, dur INT DURATION, host INT, source TEXT, count INT, reason TEXT, arrival INT,
  silent_run INT);
CREATE INDEX tmk_gaps_by_silence ON tmk_gaps(host, silent_run) WHERE silent_run IS NOT NULL;
CREATE INDEX tmk_gaps_by_time ON tmk_gaps(ts);
CREATE INDEX tmk_gaps_by_arrival ON tmk_gaps(arrival);

CREATE TABLE tmk_clocks(
  host INT, boot INT, since INT, until INT, shift_from INT, shift_to INT,
  measured INT, wall_offset INT, offset INT DURATION, error INT DURATION, arrival INT,
  ts INT TIMESTAMP AS (iif(until > since, shift_from, shift_to) + since),
  applied INT DURATION AS (shift_to - wall_offset), slew INT DURATION AS (until - since),
  PRIMARY KEY(host, boot, since)) WITHOUT ROWID;
CREATE INDEX tmk_clocks_by_arrival ON tmk_clocks(host, arrival);

CREATE TABLE tmk_spaces(id INTEGER PRIMARY KEY, name TEXT, hash INT, body BLOB);
CREATE INDEX tmk_spaces_by_name ON tmk_spaces(name, hash);

CREATE TABLE tmk_streams(
  space INT, name TEXT, unit TEXT, kind TEXT, type TEXT, description TEXT,
  PRIMARY KEY(space, name)) WITHOUT ROWID;

CREATE TABLE tmk_layouts(hash INTEGER PRIMARY KEY, space INT, used INT, tiles BLOB);
CREATE INDEX tmk_layouts_by_use ON tmk_layouts(used);

CREATE TABLE tmk_host_spaces(
  host INT, space INT, widest INT DEFAULT 0, rolled INT DEFAULT 0, expired INT DEFAULT 0,
  PRIMARY KEY(host, space)) WITHOUT ROWID;

CREATE TABLE tmk_journal(
  id INTEGER PRIMARY KEY, arrival INT, host INT, kind INT, min_ts INT, max_ts INT,
  run INT, sequence INT, shift INT, checksum INT, summary BLOB, body BLOB);
CREATE INDEX tmk_journal_by_arrival ON tmk_journal(arrival, host, kind, min_ts, max_ts);

CREATE TABLE tmk_slabs(arrival INTEGER PRIMARY KEY, last_id INT, min_ts INT, max_ts INT);

CREATE TABLE tmk_frame_chunks(
  id INTEGER PRIMARY KEY, host INT, space INT, class INT, import INT, min_ts INT, max_ts INT,
  first_arrival INT, last_arrival INT, rows INT, tiles INT, body BLOB);
CREATE INDEX tmk_frame_chunks_by_time ON tmk_frame_chunks(host, space, max_ts, min_ts, import);
CREATE INDEX tmk_frame_chunks_by_import ON tmk_frame_chunks(import, space, min_ts, max_ts)
  WHERE import != 0;
CREATE INDEX tmk_frame_chunks_by_arrival ON tmk_frame_chunks(host, space, last_arrival);
CREATE INDEX tmk_frame_chunks_by_age ON tmk_frame_chunks(class, last_arrival);

CREATE TABLE tmk_timeline_chunks(
  id INTEGER PRIMARY KEY, host INT, class INT, import INT, min_ts INT, max_ts INT,
  first_arrival INT, last_arrival INT, rows INT, shift INT, checksum INT,
  summary BLOB, parts BLOB, body BLOB);
CREATE INDEX tmk_timeline_chunks_by_time ON tmk_timeline_chunks(host, max_ts, min_ts);
CREATE INDEX tmk_timeline_chunks_by_import ON tmk_timeline_chunks(import) WHERE import != 0;
CREATE INDEX tmk_timeline_chunks_by_arrival ON tmk_timeline_chunks(host, last_arrival);
CREATE INDEX tmk_timeline_chunks_by_age ON tmk_timeline_chunks(class, last_arrival);

CREATE TABLE tmk_open_spans(
  host INT, id INT, run INT, started INT, sequence INT, arrival INT, ts INT, pid INT, tid INT,
  category TEXT, name TEXT, kind INT, parent_id INT, args TEXT,
  PRIMARY KEY(host, id)) WITHOUT ROWID;

CREATE TABLE tmk_ended_spans(host INT, id INT, arrival INT, PRIMARY KEY(host, id)) WITHOUT ROWID;

-- A capture that is released is off the list, and goes once its data has been freed.
CREATE TABLE tmk_captures(
  id INTEGER PRIMARY KEY, ts INT TIMESTAMP, dur INT DURATION, cause TEXT, rule TEXT, detail TEXT,
  fired_by TEXT, fired_ts INT TIMESTAMP, scope TEXT, arrival INT, released INT);
CREATE INDEX tmk_captures_by_time ON tmk_captures(ts);
CREATE INDEX tmk_captures_by_fate ON tmk_captures(released DESC, id);

CREATE TABLE tmk_last_capture(id INT);
INSERT INTO tmk_last_capture VALUES(0);

CREATE TABLE tmk_capture_hosts(
  capture INT, host TEXT, outcome TEXT, held INT DURATION, rows INT, frames INT, delay INT DURATION,
  reason TEXT, PRIMARY KEY(capture, host)) WITHOUT ROWID;
CREATE INDEX tmk_capture_hosts_pending ON tmk_capture_hosts(capture) WHERE outcome = 'pending';

CREATE TABLE tmk_firings(
  host INT, rule TEXT, captured INT, suppressed INT, last_ts INT TIMESTAMP,
  PRIMARY KEY(host, rule)) WITHOUT ROWID;

-- A forwarder has sent what arrived up to `arrival`, and is sending what arrived up to `through`.
-- `expired_*` are the marks of tmk_kept that it has accounted for, and `latest` is the last
-- whole second of arrivals when it last wrote here.
CREATE TABLE tmk_forwarders(
  name TEXT PRIMARY KEY, destination TEXT, state TEXT, arrival INT, through INT,
  expired_samples INT, expired_timeline INT, sent INT DEFAULT 0, skipped INT DEFAULT 0,
  refused INT DEFAULT 0, problem TEXT, last_refusal TEXT, latest INT,
  lag INT DURATION AS ((latest - arrival) * 1000000000)) WITHOUT ROWID;

-- From arrival `first` up to `until`, remote write waits for the host's backlog.
CREATE TABLE tmk_backlogs(
  host INT, first INT, until INT, open INT, PRIMARY KEY(host, first)) WITHOUT ROWID;

-- What retention goes by. A row's bytes include an allowance for its other columns and its indexes.
CREATE TABLE tmk_kept(id INTEGER PRIMARY KEY, kind TEXT, bytes INT BYTES, expired INT);
INSERT INTO tmk_kept VALUES
  (0, 'samples', 0, 0), (1, 'rollups', 0, 0), (2, 'timeline', 0, 0), (3, 'gaps', 0, 0),
  (4, 'captures', 0, 0);

CREATE TRIGGER tmk_frame_chunk_added AFTER INSERT ON tmk_frame_chunks BEGIN
  UPDATE tmk_kept SET bytes = bytes + length(new.body) + 128
  WHERE id = iif(new.class = 2, 4, new.class);
END;
CREATE TRIGGER tmk_frame_chunk_deleted AFTER DELETE ON tmk_frame_chunks BEGIN
  UPDATE tmk_kept SET bytes = bytes - length(old.body) - 128
  WHERE id = iif(old.class = 2, 4, old.class);
END;
CREATE TRIGGER tmk_timeline_chunk_added AFTER INSERT ON tmk_timeline_chunks BEGIN
  UPDATE tmk_kept SET bytes = bytes + length(new.body) + length(new.summary) + 128
  WHERE id = iif(new.class = 2, 4, 2);
END;
CREATE TRIGGER tmk_timeline_chunk_deleted AFTER DELETE ON tmk_timeline_chunks BEGIN
  UPDATE tmk_kept SET bytes = bytes - length(old.body) - length(old.summary) - 128
  WHERE id = iif(old.class = 2, 4, 2);
END;
CREATE TRIGGER tmk_capture_added AFTER INSERT ON tmk_captures BEGIN
  UPDATE tmk_kept SET bytes = bytes + 512 WHERE id = 4;
END;
CREATE TRIGGER tmk_capture_deleted AFTER DELETE ON tmk_captures BEGIN
  UPDATE tmk_kept SET bytes = bytes - 512 WHERE id = 4;
END;
CREATE TRIGGER tmk_capture_host_added AFTER INSERT ON tmk_capture_hosts BEGIN
  UPDATE tmk_kept SET bytes = bytes + 256 WHERE id = 4;
END;
CREATE TRIGGER tmk_capture_host_deleted AFTER DELETE ON tmk_capture_hosts BEGIN
  UPDATE tmk_kept SET bytes = bytes - 256 WHERE id = 4;
END;
CREATE TRIGGER tmk_gap_added AFTER INSERT ON tmk_gaps BEGIN
  UPDATE tmk_kept SET bytes = bytes + 160 WHERE id = 3;
END;
CREATE TRIGGER tmk_gap_deleted AFTER DELETE ON tmk_gaps BEGIN
  UPDATE tmk_kept SET bytes = bytes - 160 WHERE id = 3;
END;

CREATE TRIGGER tmk_run_deleted AFTER DELETE ON tmk_runs BEGIN
  DELETE FROM tmk_received WHERE run = old.id;
END;
CREATE TRIGGER tmk_host_deleted AFTER DELETE ON tmk_hosts BEGIN
  DELETE FROM tmk_runs WHERE host = old.id;
  DELETE FROM tmk_sources WHERE host = old.id;
  DELETE FROM tmk_clocks WHERE host = old.id;
  DELETE FROM tmk_host_spaces WHERE host = old.id;
  DELETE FROM tmk_open_spans WHERE host = old.id;
  DELETE FROM tmk_ended_spans WHERE host = old.id;
  DELETE FROM tmk_firings WHERE host = old.id;
  DELETE FROM tmk_backlogs WHERE host = old.id;
END;

-- For each host, the run that holds its name, as of that run's newest batch.
CREATE VIEW tmk_holders AS
SELECT h.id AS host, r.id AS run, r.name, agent_id, seat, started, joined, sealed, stopped,
  (SELECT max(seen) FROM tmk_received WHERE run = r.id) AS seen,
  3 * ifnull(publish_interval_ns, 0) + 2000000000 AS patience
FROM tmk_hosts h CROSS JOIN tmk_runs r ON r.id = holder CROSS JOIN tmk_received ON run = r.id
  AND first = (SELECT max(first) FROM tmk_received WHERE run = r.id);

CREATE VIEW hosts AS
SELECT *, CASE WHEN last_seen IS NULL THEN 'no agent' WHEN stopped THEN 'stopped'
  WHEN (julianday() - 2440587.5) * 86400e9 - last_seen > 3 * ifnull(publish_interval_ns, 0) + 2e9
  THEN 'silent' ELSE 'live' END AS state
FROM (SELECT name AS host, labels,
  (SELECT seen FROM tmk_runs r JOIN tmk_received ON run = r.id
   WHERE r.host = h.id AND kind = 0 ORDER BY seen DESC LIMIT 1) AS last_seen,
  cpu_model, kernel, architecture, cpus, agent_version, first_seen, publish_interval_ns,
  (SELECT stopped FROM tmk_runs r JOIN tmk_received ON run = r.id
   WHERE r.host = h.id AND kind = 0 AND r.id = ifnull(holder, r.id)
   ORDER BY started DESC, first DESC LIMIT 1) AS stopped
  FROM tmk_hosts h WHERE first_seen IS NOT NULL);

-- Agents share an id if each has sealed a batch since the last of them was first heard.
CREATE VIEW conflicts AS
WITH live AS (
  SELECT h.name AS host, o.name AS claimed, agent_id, sealed, joined
  FROM tmk_holders o JOIN tmk_hosts h ON h.id = o.host
  WHERE NOT stopped AND (julianday() - 2440587.5) * 86400e9 - seen <= patience)
SELECT host, 'name' AS kind, claimed AS shared,
  'another machine publishes under this name; give this agent a --host of its own' AS reason
FROM live WHERE host != claimed
UNION ALL
SELECT host, 'id', lower(hex(agent_id)),
  'the state folder was copied; on each copy, stop the agent, delete agent-id there and start it'
FROM live WHERE agent_id IN (
  SELECT agent_id FROM live GROUP BY 1 HAVING count(*) > 1 AND min(sealed) > max(joined));

CREATE VIEW sources AS
SELECT h.name AS host, source, state, reason FROM tmk_sources s JOIN tmk_hosts h ON h.id = s.host
WHERE state NOT NULL;

CREATE VIEW streams AS
SELECT name, unit, kind, description, space, type FROM (
  SELECT t.name, unit, kind, description, s.name AS space, type, max(s.id)
  FROM tmk_streams t JOIN tmk_spaces s ON s.id = t.space
  WHERE s.id IN (SELECT space FROM tmk_host_spaces) GROUP BY t.name);

CREATE VIEW host_streams AS
SELECT DISTINCT h.name AS host, t.name AS name
FROM tmk_hosts h JOIN tmk_host_spaces hs ON hs.host = h.id JOIN tmk_streams t ON t.space = hs.space;

CREATE VIEW gaps AS
SELECT ts, dur, h.name AS host, source, count, reason, arrival
FROM tmk_gaps g JOIN tmk_hosts h ON h.id = g.host;

CREATE VIEW clocks AS
SELECT ts, h.name AS host, offset, error, applied, slew, shift_to AS boot_ts, arrival
FROM tmk_clocks c JOIN tmk_hosts h ON h.id = c.host;

CREATE VIEW captures AS
SELECT id, ts, dur, cause, rule, detail, fired_by, fired_ts, scope,
  (SELECT count(*) FROM tmk_capture_hosts WHERE capture = id) AS hosts,
  (SELECT count(*) FROM tmk_capture_hosts WHERE capture = id AND outcome = 'saved') AS saved,
  (SELECT json_group_object(host, outcome) FROM tmk_capture_hosts WHERE capture = id) AS outcomes
FROM tmk_captures WHERE NOT released;

CREATE VIEW capture_hosts AS
SELECT capture AS capture_id, host, outcome, ts, dur, held AS held_ns, rows, frames,
  delay AS delay_ns, reason
FROM tmk_capture_hosts JOIN tmk_captures ON id = capture WHERE NOT released;

CREATE VIEW triggers AS
SELECT h.name AS host, rule, captured, suppressed, last_ts
FROM tmk_firings f JOIN tmk_hosts h ON h.id = f.host;

CREATE VIEW retention AS
SELECT kind, bytes, (
  SELECT wall + (expired + 1 - arrival) * 1000000000 FROM tmk_openings
  WHERE expired > 0 AND arrival <= expired + 1 ORDER BY arrival DESC LIMIT 1) AS since_ts,
  expired + 1 AS since_arrival
FROM tmk_kept;

CREATE VIEW forwarders AS
SELECT name, destination, state, lag AS lag_ns,
  iif(name = 'remote-write', (SELECT count(*) FROM tmk_backlogs
    WHERE first <= f.arrival AND until > f.arrival), 0) AS held_hosts,
  sent, skipped, refused, problem, last_refusal, f.arrival
FROM tmk_forwarders f;

CREATE VIEW store AS
SELECT 1 AS format, (SELECT count(first_seen) FROM tmk_hosts) AS hosts, batches, samples, records,
  first_ts, last_ts, arrival, journal_bytes,
  (SELECT count(*) FROM tmk_frame_chunks) + (SELECT count(*) FROM tmk_timeline_chunks) AS chunks
FROM tmk_state;
