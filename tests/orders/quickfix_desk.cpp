// A QuickFIX venue and several clients that count alike, in one process: quickfix_desk PORT.
// It prints the venue's own record of every order, a line each.
#include <quickfix/Application.h>
#include <quickfix/MessageStore.h>
#include <quickfix/Session.h>
#include <quickfix/SessionSettings.h>
#include <quickfix/SocketAcceptor.h>
#include <quickfix/SocketInitiator.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <iostream>
#include <list>
#include <mutex>
#include <sstream>
#include <thread>

namespace
{

const int SESSIONS = 3, ORDERS = 24;

using Fields = std::initializer_list<std::pair<int, std::string>>;
using std::to_string;

void send(const FIX::SessionID &session, const char *type, Fields fields)
{
    FIX::Message message;
    message.getHeader().setField(35, type);
    for (const auto &field : fields)
        if (!field.second.empty())
            message.setField(field.first, field.second);
    FIX::Session::sendToTarget(message, session);
}

struct Order {
    FIX::SessionID session;
    std::string first_id, id, venue_id;
    int quantity, filled, replaces;
    std::string outcome;
};

// What becomes of a request depends on its quantity.
class Venue : public FIX::NullApplication
{
  public:
    std::recursive_mutex lock;
    std::list<Order> orders;
    std::atomic<int> requests{0}, reports{0};

    void fill(Order &order, int size)
    {
        order.filled += size;
        if (order.filled == order.quantity)
            order.outcome = "filled";
        report(order, "F", order.id, "", size);
    }

  private:
    void report(const Order &order, const char *type, const std::string &id, const std::string &previous, int size = 0)
    {
        const int remaining = order.outcome == "open" ? order.quantity - order.filled : 0;
        send(order.session, "8",
             {{37, order.venue_id},
              {11, id},
              {41, previous},
              {17, to_string(++reports)},
              {150, type},
              {38, to_string(order.quantity)},
              {32, to_string(size)},
              {31, "10.5"},
              {14, to_string(order.filled)},
              {151, to_string(remaining)}});
    }

    // QuickFIX answers these exceptions itself: the first with 35=3, and the second with 35=j.
    void enter(const FIX::Message &message, const FIX::SessionID &session)
    {
        const std::string id = message.getField(11);
        const int quantity = std::stoi(message.getField(38));
        orders.push_back(
            {session, id, id, "V" + to_string(orders.size()), quantity, 0, 0, quantity < 10 ? "rejected" : "open"});
        if (quantity == 1)
            throw FIX::IncorrectTagValue(38);
        if (quantity == 2)
            throw FIX::UnsupportedMessageType();
        report(orders.back(), quantity < 10 ? "8" : "0", id, "");
        if (quantity >= 200)
            fill(orders.back(), 30);
    }

    void change(const FIX::Message &message, const FIX::SessionID &session, bool is_cancel)
    {
        const std::string id = message.getField(11), previous = message.getField(41);
        const int quantity = std::stoi(message.getField(38));
        for (Order &order : orders) {
            if (order.session != session || order.id != previous || order.outcome != "open" || quantity <= order.filled)
                continue;
            order.outcome = is_cancel ? "cancelled" : "open";
            order.quantity = is_cancel ? order.quantity : quantity;
            order.replaces += !is_cancel;
            order.id = id;
            report(order, is_cancel ? "4" : "5", id, previous);
            return;
        }
        reports++;
        send(session, "9", {{11, id}, {41, previous}, {434, is_cancel ? "1" : "2"}});
    }

    void fromApp(const FIX::Message &message,
                 const FIX::SessionID &session) throw(FIX::FieldNotFound, FIX::IncorrectDataFormat,
                                                      FIX::IncorrectTagValue, FIX::UnsupportedMessageType) override
    {
        std::lock_guard<std::recursive_mutex> guard(lock);
        requests++;
        const std::string type = message.getHeader().getField(35);
        if (type == "D")
            enter(message, session);
        else
            change(message, session, type == "F");
    }
};

class Clients : public FIX::NullApplication
{
  public:
    std::atomic<int> reports{0}, resent{0};

  private:
    void fromApp(const FIX::Message &message,
                 const FIX::SessionID &) throw(FIX::FieldNotFound, FIX::IncorrectDataFormat, FIX::IncorrectTagValue,
                                               FIX::UnsupportedMessageType) override
    {
        resent += message.getHeader().isSetField(43);
        reports += message.getHeader().getField(35) != "j";
    }
};

FIX::SessionID session_of(int number, bool is_venues)
{
    const std::string firm = "FIRM" + to_string(number);
    return {"FIX.4.4", is_venues ? "VENUE" : firm, is_venues ? firm : "VENUE"};
}

FIX::SessionSettings settings_of(bool is_venues, const std::string &port)
{
    std::stringstream text;
    text << "[DEFAULT]\nConnectionType=" << (is_venues ? "acceptor" : "initiator") << "\nSocketAcceptPort=" << port
         << "\nSocketConnectHost=127.0.0.1\nSocketConnectPort=" << port
         << "\nHeartBtInt=30\nReconnectInterval=1\nStartTime=00:00:00\nEndTime=00:00:00\nUseDataDictionary=N\n"
            "CheckLatency=N\nSocketNodelay=Y\nLogonTimeout=60\nLogoutTimeout=60\n";
    for (int number = 0; number < SESSIONS; number++) {
        const FIX::SessionID id = session_of(number, is_venues);
        text << "[SESSION]\nBeginString=FIX.4.4\nSenderCompID=" << id.getSenderCompID().getString()
             << "\nTargetCompID=" << id.getTargetCompID().getString() << "\n";
    }
    return FIX::SessionSettings(text);
}

void await(const char *what, const std::function<bool()> &condition)
{
    for (int tries = 0; !condition(); tries++) {
        if (tries == 6000) {
            std::cerr << "gave up waiting for " << what << "\n";
            std::_Exit(1);
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
}

FIX::Session &running(int number, bool is_venues)
{
    return *FIX::Session::lookupSession(session_of(number, is_venues));
}

int requests;

void ask(int session, const char *type, const std::string &id, const std::string &previous, int quantity)
{
    requests++;
    send(session_of(session, false), type,
         {{11, id}, {41, previous}, {55, "WREN"}, {54, "1"}, {38, to_string(quantity)}});
}

// No request waits for the answer to the one before.
void trade(int session, int number)
{
    const int quantities[] = {100, 200, 1, 300, 2, 400, 3}, quantity = quantities[(number + session) % 7];
    std::string id = to_string(number);
    ask(session, "D", id, "", quantity);
    for (int step = 0; quantity > 10 && step < (number + 2 * session) % 4; step++) {
        const bool is_too_small = quantity == 400 && step == 1;
        const std::string next = to_string(number) + "." + to_string(step);
        ask(session, "G", next, id, is_too_small ? 20 : quantity + 50 * (step + session + 1));
        id = is_too_small ? id : next;
    }
    if (quantity > 10 && number % 5 == session)
        ask(session, "F", to_string(number) + "c", id, 900);
}

} // namespace

int main(int, char **argv)
{
    Venue venue;
    Clients clients;
    FIX::MemoryStoreFactory stores;
    FIX::SocketAcceptor acceptor(venue, stores, settings_of(true, argv[1]));
    FIX::SocketInitiator initiator(clients, stores, settings_of(false, argv[1]));
    const auto is_settled = [&] {
        std::lock_guard<std::recursive_mutex> guard(venue.lock);
        return venue.requests == requests && clients.reports == venue.reports;
    };
    acceptor.start();
    initiator.start();
    for (int session = 0; session < SESSIONS; session++)
        await("a logon", [&] { return running(session, false).isLoggedOn(); });
    for (int number = 0; number < ORDERS; number++)
        for (int session = 0; session < SESSIONS; session++)
            trade(session, number);
    await("the answers", is_settled);

    // While it is away, a client's orders fill. It comes back having forgotten some answers too, and asks for all.
    running(0, false).logout();
    await("the logout", [] { return !running(0, false).isLoggedOn() && !running(0, true).isLoggedOn(); });
    int count = 0;
    for (Order &order : venue.orders)
        if (order.outcome == "open" && ++count % 3)
            venue.fill(order, count % 3 == 1 ? order.quantity - order.filled : 7);
    const int expected = running(0, true).getExpectedSenderNum();
    running(0, false).setNextTargetMsgSeqNum(5);
    running(0, false).logon();
    await("the resends", [&] { return running(0, false).getExpectedTargetNum() > expected; });
    trade(0, 101);
    await("the last answers", [&] {
        std::lock_guard<std::recursive_mutex> guard(venue.lock);
        return venue.requests == requests;
    });
    initiator.stop();
    acceptor.stop();
    for (const Order &order : venue.orders)
        std::cout << order.session.getTargetCompID().getString() << ">VENUE " << order.first_id << " " << order.quantity
                  << " " << order.filled << " " << order.replaces << " " << order.outcome << "\n";
    return clients.resent > 20 ? 0 : 1;
}
