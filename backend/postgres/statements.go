package postgres

// statements holds the SQL for one schema. $1 is always the partition and,
// where there is one, $2 and $3 are a revision's Seq and ID.
type statements struct {
	read, list, history             string
	lock, commit, prune, drop, fold string
}

func newStatements(qualify func(string) string) statements {
	return statements{
		// The head, beside each commit from the revision on, or beside all if
		// that is unknown. One statement sees one snapshot.
		read: qualify(`
			SELECT p.seq, p.id, c.seq, c.id, CASE WHEN (c.seq, c.id) <> ($2, $3) THEN c.data END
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
		commit: qualify(`
			WITH head AS (
				UPDATE {schema}.fleetkit_partitions SET seq = seq + 1, id = $4, tail_bytes = tail_bytes + length($5::bytea)
				WHERE name = $1 AND seq = $2 AND id = $3 RETURNING *
			), logged AS (
				INSERT INTO {schema}.fleetkit_commits SELECT name, seq, id, $5 FROM head
			), recorded AS (
				INSERT INTO {schema}.fleetkit_history SELECT name, key, value FROM head, unnest($6::text[], $7::bytea[]) h (key, value)
			)
			SELECT snapshot_bytes, tail_bytes FROM head`),
		prune: qualify(`
			DELETE FROM {schema}.fleetkit_history WHERE partition = $1 AND key >= $4 AND key < $5
			AND EXISTS (SELECT FROM {schema}.fleetkit_partitions WHERE name = $1 AND seq = $2 AND id = $3)`),

		// These two run under the lock.
		drop: qualify(`
			WITH commits AS (DELETE FROM {schema}.fleetkit_commits WHERE partition = $1),
				history AS (DELETE FROM {schema}.fleetkit_history WHERE partition = $1)
			DELETE FROM {schema}.fleetkit_partitions WHERE name = $1`),
		fold: qualify(`
			WITH snapshot AS (
				UPDATE {schema}.fleetkit_commits SET data = $4 WHERE partition = $1 AND seq = $2 AND id = $3 RETURNING seq
			), folded AS (
				DELETE FROM {schema}.fleetkit_commits WHERE partition = $1 AND seq < (SELECT seq FROM snapshot)
			)
			UPDATE {schema}.fleetkit_partitions SET snapshot_bytes = length($4::bytea), tail_bytes =
				(SELECT coalesce(sum(length(data)), 0) FROM {schema}.fleetkit_commits WHERE partition = $1 AND seq > $2)
			WHERE name = $1 AND EXISTS (SELECT FROM snapshot) RETURNING snapshot_bytes, tail_bytes`),
	}
}
