CREATE TABLE {schema}.fleetkit_format (version integer NOT NULL);
INSERT INTO {schema}.fleetkit_format VALUES (2);

-- The head of each partition's log. Spare room keeps its updates on their page.
CREATE TABLE {schema}.fleetkit_partitions (
    name           text COLLATE "C" PRIMARY KEY,
    seq            bigint NOT NULL DEFAULT 0,
    id             bigint NOT NULL DEFAULT 0,
    snapshot_bytes bigint NOT NULL DEFAULT 0,
    tail_bytes     bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

-- A row per commit. A partition's first row is a snapshot of all before it.
CREATE TABLE {schema}.fleetkit_commits (
    partition text COLLATE "C" NOT NULL,
    seq       bigint NOT NULL,
    id        bigint NOT NULL,
    data      bytea NOT NULL,
    PRIMARY KEY (partition, seq)
) WITH (toast_tuple_target = 8160);

CREATE TABLE {schema}.fleetkit_history (
    partition text COLLATE "C" NOT NULL,
    key       text COLLATE "C" NOT NULL,
    value     bytea NOT NULL,
    PRIMARY KEY (partition, key)
) WITH (toast_tuple_target = 8160);

-- Values arrive compressed, and stay in their rows if they fit a page.
ALTER TABLE {schema}.fleetkit_commits ALTER data SET STORAGE EXTERNAL;
ALTER TABLE {schema}.fleetkit_history ALTER value SET STORAGE EXTERNAL;
