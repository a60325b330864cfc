#include "scene.h"

static void run_both_until(scene *s, const outcome *end)
{
    for (double limit = now_ms() + PATIENCE_MS; end->calls == 0 && now_ms() < limit;) {
        loop_run_for(&s->p.loop, 1);
        loop_run_for(&s->apart, 1);
    }
}

void scene_open(scene *s, const setup *given, int size, int straggler)
{
    party *p = &s->p;
    party_prepare(p, given, size);
    p->endpoint.links = UCOMM_LINK_SOCKET;
    loop_open(&s->apart, given->driver, NULL, given->spin_us);
    EACH_RANK (p, rank) {
        assert_ok(ucomm_group_join(rank == straggler ? s->apart.worker : p->loop.worker, p->id, rank, size,
                                   GROUP_OPTIONS(.endpoint = &p->endpoint), record, fresh(&p->ends[rank]),
                                   &p->groups[rank]));
    }
    EACH_RANK (p, rank) {
        run_both_until(s, &p->ends[rank]);
        assert_ended(&p->ends[rank], UCOMM_OK);
    }
}

void scene_close(scene *s)
{
    loop_close(&s->apart);
    party_close(&s->p);
}
