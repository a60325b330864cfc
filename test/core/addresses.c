// Numeric addresses and ports: what is bound, what is read back, and what this host is called.
#include "support/support.h"

#include <ifaddrs.h>
#include <net/if.h>

static void check_addresses_on(const setup *given, const char *host)
{
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, pair_address_via(&p, host), NULL);
    assert_int_not_equal(ucomm_listener_port(p.listener), 0);
    assert_string_equal(ucomm_listener_address(p.listener), pair_address_via(&p, host));
    pair_connect(&p);
    assert_string_equal(ucomm_endpoint_peer_address(p.near), ucomm_listener_address(p.listener));
    assert_string_equal(ucomm_endpoint_local_address(p.far), ucomm_listener_address(p.listener));
    assert_string_equal(ucomm_endpoint_local_address(p.near), ucomm_endpoint_peer_address(p.far));
    assert_contains(ucomm_endpoint_local_address(p.near), host);
    assert_string_not_equal(ucomm_endpoint_local_address(p.near), ucomm_endpoint_local_address(p.far));
    assert_transfer(&p.loop, p.near, p.far, LARGE_SIZE);
    pair_close(&p);
}

static void port_zero_is_read_back_on_ipv4(const setup *given)
{
    check_addresses_on(given, "127.0.0.1");
}

static void port_zero_is_read_back_on_ipv6(const setup *given)
{
    require_ipv6();
    check_addresses_on(given, "[::1]");
}

static void a_fixed_port_is_kept(const setup *given)
{
    plain_port port = plain_bind();
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, port.address, NULL);
    assert_int_equal(ucomm_listener_port(p.listener), port.number);
    pair_connect_to(&p, port.address);
    pair_close(&p);
    close(port.fd);
}

static void only_the_given_address_is_bound(const setup *given)
{
    pair p;
    pair_listen(&p, given);
    ucomm_listener *neighbour;
    assert_ok(
        ucomm_listen(p.loop.worker, pair_address_via(&p, "127.0.0.2"), NULL, record_arrival, &p.accepted, &neighbour));
    assert_fails(ucomm_listen(p.loop.worker, pair_address_via(&p, "127.0.0.1"), NULL, record_arrival, NULL, &neighbour),
                 UCOMM_E_ADDRESS_IN_USE, ucomm_listener_address(p.listener));
    pair_close(&p);
}

static void no_host_means_both_families(const setup *given)
{
    static const char *const hosts[] = {"127.0.0.1", "[::1]"};
    require_ipv6();
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, ":0", NULL);
    for (size_t i = 0; i < COUNT(hosts); i++) {
        pair_connect_to(&p, pair_address_via(&p, hosts[i]));
        assert_string_equal(ucomm_endpoint_local_address(p.far), pair_address_via(&p, hosts[i]));
        assert_transfer(&p.loop, p.near, p.far, SMALL_SIZE);
    }
    pair_connect_to(&p, pair_address_via(&p, ""));
    pair_connect(&p);
    pair_close(&p);
}

static void spaces_around_an_address_do_not_matter(const setup *given)
{
    pair p;
    pair_prepare(&p, given);
    pair_bind(&p, " 127.0.0.1:0\n", NULL);
    char padded[2 * UCOMM_ADDRESS_MAX];
    snprintf(padded, sizeof padded, "\t%s \r\n", ucomm_listener_address(p.listener));
    pair_connect_to(&p, padded);
    pair_close(&p);
}

static void an_endpoint_that_is_not_up_has_only_the_given_address(const setup *given)
{
    plain_port port = plain_bind();
    pair p;
    pair_prepare(&p, given);
    outcome connected;
    ucomm_endpoint *endpoint = start_connect(&p, port.address, NULL, &connected);
    await(&p.loop, &connected, UCOMM_E_REFUSED);
    assert_string_equal(ucomm_endpoint_peer_address(endpoint), port.address);
    assert_int_equal(ucomm_endpoint_link(endpoint), 0);
    assert_string_equal(ucomm_endpoint_transports(endpoint), "");
    pair_close(&p);
    close(port.fd);
}

static void the_host_address_is_that_of_an_interface(const setup *given)
{
    (void)given;
    char chosen[UCOMM_ADDRESS_MAX];
    assert_ok(ucomm_host_address(NULL, chosen, sizeof chosen));
    struct ifaddrs *interfaces;
    assert_int_equal(getifaddrs(&interfaces), 0);
    bool is_known = false;
    bool has_outside = false;
    for (struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        char address[UCOMM_ADDRESS_MAX];
        if (ucomm_host_address(each->ifa_name, address, sizeof address) == UCOMM_OK) {
            is_known |= strcmp(address, chosen) == 0;
        }
        has_outside |= each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
                       (each->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING;
    }
    freeifaddrs(interfaces);
    assert_true(is_known);
    assert_true(!has_outside || strcmp(chosen, "127.0.0.1") != 0);
}

static void the_host_address_can_be_asked_for_by_interface(const setup *given)
{
    (void)given;
    char address[sizeof "127.0.0.1"];
    assert_ok(ucomm_host_address("lo", address, sizeof address));
    assert_string_equal(address, "127.0.0.1");
    assert_status(ucomm_host_address("lo", address, sizeof address - 1), UCOMM_E_TOO_SMALL);
    assert_fails(ucomm_host_address("absent%s0", address, sizeof address), UCOMM_E_NOT_FOUND, "absent%s0");
}

int main(int argc, char **argv)
{
    const test_case tests[] = {
        TEST(port_zero_is_read_back_on_ipv4, EACH_LINK),
        TEST(port_zero_is_read_back_on_ipv6, EACH_LINK),
        TEST(a_fixed_port_is_kept, ONCE),
        TEST(only_the_given_address_is_bound, ONCE),
        TEST(no_host_means_both_families, EACH_LINK),
        TEST(spaces_around_an_address_do_not_matter, ONCE),
        TEST(an_endpoint_that_is_not_up_has_only_the_given_address, ONCE),
        TEST(the_host_address_is_that_of_an_interface, ONCE),
        TEST(the_host_address_can_be_asked_for_by_interface, ONCE),
    };
    return RUN_TESTS(tests, argc, argv);
}
