// A party in which one rank has a worker of its own, so that it runs only when the test says so.
#ifndef TEST_GROUP_SCENE_H
#define TEST_GROUP_SCENE_H

#include "party.h"

typedef struct scene {
    party p;
    test_loop apart;
} scene;

// Forms the group, over socket links.
void scene_open(scene *s, const setup *given, int size, int straggler);

void scene_close(scene *s);

#endif
