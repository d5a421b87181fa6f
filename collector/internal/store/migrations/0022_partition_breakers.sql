-- The events of partitions' breakers have scopes of their own, so nothing that reads an API's sees them.
ALTER TABLE breaker_transitions ADD COLUMN IF NOT EXISTS partition String MATERIALIZED '';

CREATE OR REPLACE VIEW breaker_events (
    id UUID COMMENT 'Of the event',
    time DateTime64(3, 'UTC') COMMENT 'When the breaker changed',
    api String COMMENT 'As in calls',
    scope String COMMENT 'fleet for the shared breaker, or agent for the copy of one agent. For the breaker of a partition, partition or agent_partition',
    from_state String COMMENT 'closed, open or half_open',
    to_state String COMMENT 'closed, open or half_open',
    reason String COMMENT 'failure_threshold, failure_rate, partitions_failing, cooldown_over, trials_passed, trial_failed, forgotten, fleet_took_over, forced, override_cleared, override_expired, redis_emptied or resync',
    forced Bool COMMENT 'A person holds the breaker in to_state',
    forced_until Nullable(DateTime64(3, 'UTC')) COMMENT 'When that hold was to end',
    actor String COMMENT 'Who set or cleared the override',
    observing Bool COMMENT 'The breaker was in observe mode, and so refused nothing by itself',
    workload String COMMENT 'For the copy of one agent: its workload',
    agent String COMMENT 'For the copy of one agent: its name',
    generation Int64 COMMENT 'Orders the events of one millisecond',
    partition String COMMENT 'For scopes partition and agent_partition: as in calls'
) AS SELECT
    id, time, api, scope, from_state, to_state, reason, forced, if(forced, until, NULL) AS forced_until,
    actor, observing, workload, agent, generation, partition
FROM breaker_transitions FINAL;
