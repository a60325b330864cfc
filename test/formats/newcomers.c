// The frames between a newcomer and a group of one.
#include "recorded_peer.h"

#include <sys/socket.h>

#define GROUP_OPTIONS                                                                                                  \
    OPTIONS(group, .address = "127.0.0.1:0", .flags = UCOMM_GROUP_NO_NCCL, .endpoint = &recorded_setup()->endpoint)
#define ADDRESS_LENGTH 88

static uint16_t port_of(const void *address)
{
    char text[UCOMM_GROUP_ID_MAX];
    snprintf(text, sizeof text, "%s", (const char *)address);
    bytes parsed = address_bytes(text);
    return (uint16_t)(parsed.data[2] | parsed.data[3] << 8);
}

// Notes a worker address of the peer's port, and writes a group id with it.
static plain_port open_port(pair *p, const char *note_name, char id[UCOMM_GROUP_ID_MAX])
{
    plain_port port = plain_bind();
    forget_notes();
    pair_prepare(p, recorded_setup());
    pair_bind(p, port.address, NULL);
    char *address = id + snprintf(id, UCOMM_GROUP_ID_MAX, "group-");
    assert_ok(ucomm_listener_worker_address(p->listener, address, UCOMM_WORKER_ADDRESS_MAX));
    assert_ok(ucomm_listener_close(p->listener));
    p->listener = NULL;
    assert_int_equal(listen(port.fd, 4), 0);
    note(note_name, address, ADDRESS_LENGTH);
    return port;
}

static void the_library_is_let_in(const setup *given)
{
    (void)given;
    pair p;
    char id[UCOMM_GROUP_ID_MAX];
    plain_port port = open_port(&p, "address_0", id);
    ucomm_group *group;
    outcome joined;
    assert_ok(ucomm_group_join(p.loop.worker, id, UCOMM_ANY_RANK, 0, GROUP_OPTIONS, INTO(&joined), &group));
    wire contact = wire_accept(&p, port.fd);
    hear(contact, "wait");
    note("sender", noted("lineage"), 8);
    say(contact, "contacts");
    hear(contact, "info_of_newcomer");
    say(contact, "roll_call");
    bytes info = hear(contact, "info_of_newcomer");
    const char *address = (const char *)info.data + info.length - ADDRESS_LENGTH;

    wire call = wire_dial(&p, port_of(address));
    note("callee", address_bytes(address).data + 4, 8);
    say(call, "connect_as_0");
    hear(call, "manifest_request");
    bytes manifest = record_bytes("manifest"); // In two parts, as that of a large group is.
    bytes rest = record_bytes("manifest");
    memmove(rest.data + 16, rest.data + 18, rest.length - 18);
    manifest.data[5] = rest.data[4] = 0;
    say_bytes(call, (bytes){manifest.data, 18});
    say_bytes(call, (bytes){rest.data, rest.length - 2});
    hear_hangup(contact);
    hear(call, "welcome");
    close(port.fd);
    wire_close(call);
}

static void the_library_lets_a_newcomer_in(const setup *given)
{
    (void)given;
    pair p;
    char id[UCOMM_GROUP_ID_MAX];
    plain_port port = open_port(&p, "address_1", id);
    ucomm_group *group;
    outcome formed;
    assert_ok(ucomm_group_id_create(p.loop.worker, GROUP_OPTIONS, NULL, NULL, id, sizeof id));
    assert_ok(ucomm_group_join(p.loop.worker, id, 0, 1, GROUP_OPTIONS, INTO(&formed), &group));
    await(&p.loop, &formed, UCOMM_OK);
    assert_ok(ucomm_group_id(group, id, sizeof id));
    note("lineage", address_bytes(id).data + 4, 8);
    wire newcomer = wire_dial(&p, port_of(id));
    bytes greeting = record_bytes("wait");
    memset(greeting.data + 53, 0, 16); // A host whose identity is not known is taken for another.
    say_bytes(newcomer, greeting);
    assert_contains((const char *)hear_anything(newcomer).data + 16, "only on loopback & another host");
    hear_hangup(newcomer);

    // The library's own greeting tells what this host is.
    char own_id[UCOMM_GROUP_ID_MAX];
    ucomm_group *other;
    snprintf(own_id, sizeof own_id, "group-%.*s", ADDRESS_LENGTH, (const char *)noted("address_1"));
    assert_ok(ucomm_group_join(p.loop.worker, own_id, UCOMM_ANY_RANK, 0, GROUP_OPTIONS, NULL, NULL, &other));
    wire sample = wire_accept(&p, port.fd);
    hear(sample, "wait");
    note("lineage", address_bytes(id).data + 4, 8);

    newcomer = wire_dial(&p, port_of(id));
    say(newcomer, "wait");
    hear(newcomer, "contacts");
    say(newcomer, "info_of_newcomer");
    await_true(&p.loop, ucomm_group_newcomers(group) == 1);
    assert_ok(ucomm_group_grow(group, 2, 2, NULL, INTO(&formed), &group));
    hear(newcomer, "roll_call");
    say(newcomer, "info_of_newcomer");
    wire call = wire_accept(&p, port.fd);
    hear_anything(call);
    say(call, "manifest_request");
    hear(call, "manifest");
    close(sample.fd);
    close(newcomer.fd);
    close(port.fd);
    wire_close(call);
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(the_library_is_let_in, ONCE),
        TEST(the_library_lets_a_newcomer_in, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
