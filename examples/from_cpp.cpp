// libucomm from C++11: a unique_ptr owns the worker, and lambdas are the callbacks.
#include <functional>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <ucomm.h>

namespace
{

void check(int status)
{
    if (status != UCOMM_OK) {
        throw std::runtime_error(ucomm_last_error());
    }
}

// A handler that captures goes through `arg`. It must outlive its operation, and no exception may cross the library.
using Handler = std::function<void(const ucomm_result &)>;

void call_handler(const ucomm_result *result, void *handler) noexcept
{
    (*static_cast<Handler *>(handler))(*result);
}

std::string send_to_self(std::string message)
{
    std::string received(message.size(), '\0');
    std::string problem;
    Handler on_received;

    // Declared after what its callbacks use, so that it is destroyed first.
    ucomm_worker *created = nullptr;
    check(ucomm_worker_create(nullptr, nullptr, &created));
    std::unique_ptr<ucomm_worker, decltype(&ucomm_worker_destroy)> worker(created, ucomm_worker_destroy);

    auto on_accept = [](ucomm_endpoint *client, void *arg) {
        const auto &text = *static_cast<std::string *>(arg);
        ucomm_send(client, text.data(), text.size(), nullptr, nullptr, nullptr);
        ucomm_endpoint_close(client, nullptr, nullptr, nullptr); // A send that failed shows at the receiver.
    };
    on_received = [&problem, created](const ucomm_result &result) {
        problem = result.status == UCOMM_OK ? "" : result.message;
        ucomm_worker_stop(created);
    };

    ucomm_listener *listener = nullptr;
    ucomm_endpoint *server = nullptr;
    ucomm_op_options options{};
    options.struct_size = sizeof options;
    options.timeout_ms = 10000;
    check(ucomm_listen(worker.get(), "127.0.0.1:0", nullptr, on_accept, &message, &listener));
    check(ucomm_connect(worker.get(), ucomm_listener_address(listener), nullptr, nullptr, nullptr, &server));
    check(ucomm_recv(server, &received[0], received.size(), &options, call_handler, &on_received));
    check(ucomm_worker_run(worker.get()));
    if (!problem.empty()) {
        throw std::runtime_error(problem);
    }
    return received;
}

} // namespace

int main()
{
    try {
        std::string received = send_to_self("hello from C++");
        std::cout << "received \"" << received << "\"\n";
    } catch (const std::exception &error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
