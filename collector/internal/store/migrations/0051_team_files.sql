-- The last good version of each team's policy file.
CREATE TABLE IF NOT EXISTS team_files (
    path String COMMENT 'As include spells it',
    saved_at DateTime64(6, 'UTC') DEFAULT now64(6),
    sealed String COMMENT 'Its text, before variables are expanded. An empty text is a team that has left'
) ENGINE = {{.Replicated}}ReplacingMergeTree(saved_at)
ORDER BY path
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
