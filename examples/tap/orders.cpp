// The tap from C++:
//
//     c++ -std=c++17 orders.cpp $(pkg-config --cflags --libs hoptap) -o orders
//     hopstitch record -o marks.pcap -- ./orders
//     hopstitch analyze marks.pcap -c paths.yaml
#include <hoptap.h>

#include <cstring>
#include <iostream>
#include <string>
#include <string_view>

namespace
{

struct Tick {
    std::uint64_t sequence;
    std::string_view symbol;
    double price;
};

void on_tick(const Tick &tick)
{
    HOPTAP_MARK("tick.received", tick.sequence, HOPTAP_FIELD("symbol", tick.symbol));
    if (tick.sequence % 10 != 0)
        return;
    const std::string order_id = "order-" + std::to_string(tick.sequence / 10);
    HOPTAP_LINK("order.decided", tick.sequence, order_id, HOPTAP_FIELD("price", tick.price));
    // Here the order would be checked and written to its socket.
    HOPTAP_MARK("order.sent", order_id);
}

} // namespace

int main()
{
    hoptap_describe("orders", "example");
    if (int failure = hoptap_prepare())
        std::cerr << "marks will be dropped: " << std::strerror(-failure) << '\n';
    for (std::uint64_t sequence = 1; sequence <= 1000; sequence++)
        on_tick({sequence, "ACME", 101.25});
}
