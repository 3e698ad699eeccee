#include "daemon/api/alarm.h"

void alarm_set(struct alarm *alarm, struct heap *alarms, uint64_t time_ns,
               void (*ring)(struct alarm *alarm))
{
    alarm_cancel(alarm, alarms);
    alarm->ring = ring;
    heap_insert(alarms, &alarm->link, time_ns);
}

void alarm_cancel(struct alarm *alarm, struct heap *alarms)
{
    if (alarm->ring) {
        heap_remove(alarms, &alarm->link);
        alarm->ring = NULL;
    }
}

void alarms_ring(struct heap *alarms, uint64_t now_ns)
{
    while (alarms_next_ns(alarms) <= now_ns) {
        struct alarm *alarm = CONTAINER_OF(heap_top(alarms), struct alarm, link);
        void (*ring)(struct alarm *) = alarm->ring;
        alarm_cancel(alarm, alarms);
        ring(alarm);
    }
}
