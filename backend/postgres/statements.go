package postgres

// statements holds the SQL for one schema. Where there is a partition it is $1,
// and where there is a revision its Seq and ID are $2 and $3.
type statements struct {
	read, list, history       string
	lock, commit, prune, drop string
	lockFold, fold            string
	origin, putOrigin         string
}

func newStatements(qualify func(string) string) statements {
	return statements{
		// The head, beside each commit from the revision on, or beside all if
		// that is unknown. One statement sees one snapshot.
		read: qualify(`
			SELECT p.seq, p.id, p.snapshot_bytes, p.tail_bytes, c.seq, c.id, CASE WHEN (c.seq, c.id) <> ($2, $3) THEN c.data END
			FROM {schema}.fleetkit_partitions p
			LEFT JOIN {schema}.fleetkit_commits c ON c.partition = $1 AND c.seq >= coalesce(
				(SELECT seq FROM {schema}.fleetkit_commits WHERE partition = $1 AND seq = $2 AND id = $3), 0)
			WHERE p.name = $1 ORDER BY c.seq`),
		list: qualify(`SELECT name, seq, id FROM {schema}.fleetkit_partitions WHERE starts_with(name, $1)`),
		history: qualify(`
			SELECT key, value FROM {schema}.fleetkit_history
			WHERE partition = $1 AND key >= $2 AND key < $3 ORDER BY key DESC LIMIT $4`),

		// Creates the head or locks it. Reading must be a later statement: one
		// that waited for the lock would not see the commits made meanwhile.
		lock: qualify(`
			INSERT INTO {schema}.fleetkit_partitions (name) VALUES ($1)
			ON CONFLICT (name) DO UPDATE SET seq = 0 WHERE false`),
		// It skips a head that is locked, since other commits may share its transaction.
		commit: qualify(`
			WITH head AS (
				UPDATE {schema}.fleetkit_partitions SET seq = seq + 1, id = $4, tail_bytes = tail_bytes + $6
				WHERE name = (SELECT name FROM {schema}.fleetkit_partitions WHERE name = $1 AND seq = $2 AND id = $3 FOR NO KEY UPDATE SKIP LOCKED)
				RETURNING *
			), logged AS (
				INSERT INTO {schema}.fleetkit_commits SELECT name, seq, id, $5 FROM head
			), recorded AS (
				INSERT INTO {schema}.fleetkit_history SELECT name, key, value FROM head, unnest($7::text[], $8::bytea[]) h (key, value)
			)
			SELECT snapshot_bytes, tail_bytes FROM head`),
		prune: qualify(`
			DELETE FROM {schema}.fleetkit_history WHERE partition = $1 AND key >= $4 AND key < $5
			AND EXISTS (SELECT FROM {schema}.fleetkit_partitions WHERE name = $1 AND seq = $2 AND id = $3)`),
		// It runs under the lock.
		drop: qualify(`
			WITH commits AS (DELETE FROM {schema}.fleetkit_commits WHERE partition = $1),
				history AS (DELETE FROM {schema}.fleetkit_history WHERE partition = $1)
			DELETE FROM {schema}.fleetkit_partitions WHERE name = $1`),

		// Folds of one partition take turns. A fold locks rows in the opposite
		// order to a drop, so it gives up before the server would see a deadlock.
		lockFold: `SELECT set_config('lock_timeout', '500ms', true), pg_advisory_xact_lock(hashtext('fleetkit ' || $2), hashtext($1))`,
		// It does nothing unless the log still begins at $5, with a snapshot of
		// $6 bytes. The new snapshot has $7, and replaces $8 bytes of the tail.
		fold: qualify(`
			WITH snapshot AS (
				UPDATE {schema}.fleetkit_commits SET data = $4 WHERE partition = $1 AND seq = $2 AND id = $3
				AND EXISTS (SELECT FROM {schema}.fleetkit_commits WHERE partition = $1 AND seq = $5)
				AND EXISTS (SELECT FROM {schema}.fleetkit_partitions WHERE name = $1 AND snapshot_bytes = $6)
				RETURNING seq
			), folded AS (
				DELETE FROM {schema}.fleetkit_commits WHERE partition = $1 AND seq >= $5 AND seq < (SELECT seq FROM snapshot) RETURNING seq
			)
			UPDATE {schema}.fleetkit_partitions SET snapshot_bytes = $7, tail_bytes = tail_bytes - $8
			WHERE name = $1 AND EXISTS (SELECT FROM snapshot) AND (SELECT count(*) FROM folded) = $2 - $5`),

		// The origin is a history record of the partition with no name, which
		// needs no new table. $1 is the name of its table.
		origin: qualify(`
			SELECT value, h.xmin::text::bigint, to_regclass($1)::oid::bigint, d.oid::bigint, current_setting('server_version_num')::bigint / 10000
			FROM pg_database d LEFT JOIN {schema}.fleetkit_history h ON partition = '' AND key = 'origin'
			WHERE datname = current_database()`),
		// It replaces only the version of the row that transaction $2 wrote.
		putOrigin: qualify(`
			INSERT INTO {schema}.fleetkit_history AS h VALUES ('', 'origin',
				convert_to(($1::text::jsonb || jsonb_build_object('Transaction', txid_current() % 4294967296))::text, 'UTF8'))
			ON CONFLICT (partition, key) DO UPDATE SET value = excluded.value WHERE h.xmin::text::bigint = $2 RETURNING key`),
	}
}

// timelineSQL gives the server's timeline, and whether the server started after
// the last commit that it recovered. A standby was running when that commit was
// made, and a server restored from a base backup was not.
const timelineSQL = `
	SELECT CASE WHEN NOT pg_is_in_recovery() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END,
		coalesce(pg_postmaster_start_time() > pg_last_xact_replay_timestamp() + interval '5 seconds', false)`
