#include "message/credit.h"

#include "ucomm/message.h"

/* The top bit of each frame's word names the account. */
#define KIND_SHIFT 63
#define AMOUNT_BITS (UINT64_MAX >> 1)

/* A message may be announced while less than this is held, so the longest envelope fits too. */
#define RTS_LIMIT (MIB + 1024 * (size_t)CREDIT_PER_RTS)

/* At each request. TCP's own window only doubles in a round trip, so this is never the slower to open. */
#define GROWTH 8

#define IDLE_AFTER (100 * MILLISECOND)

static struct wire_frame frame_about(enum wire_type type, enum credit_kind kind, uint64_t amount)
{
    return (struct wire_frame){.type = (uint8_t)type, .word = (uint64_t)kind << KIND_SHIFT | amount};
}

bool credit_ensure(struct lane *lane, struct tx_credit *accounts, enum credit_kind kind, uint64_t cost)
{
    struct tx_credit *credit = &accounts[kind];
    if (cost > credit->left && (credit->asked == 0 || cost < credit->asked)) {
        credit->asked = cost;
        lane_queue_control(lane, frame_about(WIRE_CREDIT_REQUEST, kind, cost));
    }
    return cost <= credit->left;
}

static struct budget_member *member_of(const struct rx_credit *credit)
{
    return &credit->lane->session->worker->budget;
}

static void note_use(struct rx_credit *credit)
{
    credit->last_use = member_of(credit)->engine->recent_time;
}

/* The amount has been taken from the budget. */
static void widen(struct rx_credit *credit, uint64_t amount)
{
    if (amount > 0 && !list_is_linked(&credit->holder.node)) {
        list_append(&member_of(credit)->holders, &credit->holder.node);
    }
    credit->window += amount;
}

static void owe(struct rx_credit *credit, uint64_t amount)
{
    credit->owed += amount;
    credit->received -= amount;
}

/* Keeps back what is owed, until the window is down to that size or to the floor. */
static void narrow(struct rx_credit *credit, uint64_t size)
{
    uint64_t amount = smaller(credit->owed, excess_over(credit->window, larger(size, credit->floor)));
    credit->window -= amount;
    credit->owed -= amount;
    credit->received += amount;
    if (credit->window == credit->floor) {
        list_remove(&credit->holder.node);
    }
    budget_give_back(member_of(credit)->budget, BUDGET_CREDIT, amount);
}

/* Half of the room is left to others, unless the sender cannot go on with less. */
static uint64_t take_from_budget(struct rx_credit *credit, enum budget_use use, uint64_t least, uint64_t most)
{
    struct budget *budget = member_of(credit)->budget;
    least = larger(least, 1);
    return budget_take(budget, use, least, larger(least, smaller(most, budget_room(budget, use) / 2)));
}

static bool has_spare_credit(const struct rx_credit *credit)
{
    return credit->window - credit->held > credit->floor;
}

static void recall(struct rx_credit *credit)
{
    credit->is_recalled = true;
    lane_queue_control(credit->lane, frame_about(WIRE_CREDIT_RECALL, credit->kind, credit->floor));
}

/* How deep a sender that has earned nothing may draw on the budget. One that cannot announce even one message has had
 * no way to earn. Requests and replies are sure to be taken, and tagged messages are not. */
static enum budget_use standing_of(const struct rx_credit *credit)
{
    if (credit->kind == CREDIT_FOR_RTS && credit->held == 0) {
        return credit->lane->number == LANE_TAGGED ? BUDGET_LONE_RTS : BUDGET_EARNED_CREDIT;
    }
    return BUDGET_CREDIT;
}

static uint64_t shortfall(const struct rx_credit *credit)
{
    return excess_over(credit->held + credit->need, credit->window);
}

/* A window that is too narrow even when empty is given up first. Such windows could otherwise fill the budget, each
 * waiting for the others. */
static void await_budget(struct rx_credit *credit, enum budget_use use)
{
    if (credit->need > credit->window) {
        narrow(credit, 0);
        if (!credit->is_recalled && credit_unspent(credit) > credit->floor) {
            recall(credit);
        }
    }
    const struct budget_request *request = &credit->request;
    if (credit->is_recalled) {
        budget_cancel(&credit->request); /* the answer changes the shortfall */
    } else if (!request->is_pending || request->use != use || request->amount < shortfall(credit)) {
        budget_cancel(&credit->request);
        budget_wait(member_of(credit), &credit->request, use, shortfall(credit));
    }
}

/* Returns whether the window has room for what the sender needs. */
static bool grow(struct rx_credit *credit)
{
    uint64_t least = shortfall(credit);
    bool may_pass_limit = credit->kind == CREDIT_FOR_RTS && credit->held < credit->limit;
    uint64_t below_limit = excess_over(credit->limit, credit->window);
    uint64_t most = larger(least, smaller(below_limit, (GROWTH - 1) * smaller(credit->window, below_limit)));
    if (most == 0 || (least > below_limit && !may_pass_limit)) {
        return least == 0;
    }

    uint64_t earned = excess_over(credit->received + credit->owed, credit->window);
    enum budget_use use = earned >= larger(least, 1) ? BUDGET_EARNED_CREDIT : standing_of(credit);
    uint64_t amount = take_from_budget(credit, BUDGET_CREDIT, least, most);
    if (amount == 0 && use != BUDGET_CREDIT) {
        amount = take_from_budget(credit, use, least, smaller(most, earned));
    }
    widen(credit, amount);
    owe(credit, amount);
    if (amount < least) {
        await_budget(credit, use);
    } else if (amount < most) {
        budget_report_shortage(member_of(credit)->budget);
    }
    return amount >= least;
}

/* A receiver that has fallen behind would otherwise give back a few messages' worth at a time, and each of those would
 * then cost it an announcement and a push. */
static bool is_sliver(const struct rx_credit *credit)
{
    return credit->kind == CREDIT_FOR_DATA && credit->window == credit->limit && credit->held > 0 &&
           credit->owed <= credit->window / 4;
}

OFF_HOT_PATH void credit_settle(struct rx_credit *credit)
{
    if (session_has_ended(credit->lane->session)) {
        budget_cancel(&credit->request);
        credit->lump = 0;
        credit->owed = credit->window - credit->held;
        narrow(credit, 0);
    } else if (credit->need > 0 && !grow(credit)) {
        credit->lump = 0;
    } else if (credit->need > 0 && is_sliver(credit)) {
        budget_cancel(&credit->request);
        credit->lump = smaller(credit->window / 4, credit->owed + credit->held - 1);
    } else {
        budget_cancel(&credit->request);
        credit->lump = CREDIT_IS_DUE;
        lane_want_write(credit->lane);
    }
}

static void budget_granted(struct budget_request *request)
{
    struct rx_credit *credit = CONTAINER_OF(request, struct rx_credit, request);
    widen(credit, request->amount);
    owe(credit, request->amount);
    credit_settle(credit);
}

void credit_note_received(struct rx_credit *credit, uint64_t length)
{
    credit->received += credit_cost(smaller(length, WIRE_PAYLOAD_MAX), 0, 0);
    if (credit->request.is_pending) {
        credit_settle(credit);
    }
}

/* The most that a window gets without a request. */
static uint64_t share_of_plenty(const struct rx_credit *credit)
{
    return budget_room(member_of(credit)->budget, BUDGET_FIRST_CREDIT) / 8;
}

/* A ping-pong never runs out of credit, but with a narrow window it would pay for a CREDIT every few messages. */
static void grow_unasked(struct rx_credit *credit)
{
    uint64_t size = smaller(credit->limit, smaller(share_of_plenty(credit), GROWTH * credit->window));
    if (credit->kind == CREDIT_FOR_DATA && credit->owed > credit->window / 4 && size > credit->window) {
        uint64_t amount = budget_take(member_of(credit)->budget, BUDGET_FIRST_CREDIT, 1, size - credit->window);
        widen(credit, amount);
        owe(credit, amount);
    }
}

OFF_HOT_PATH static bool write_credit(struct rx_credit *credit)
{
    if (credit->need == 0) {
        grow_unasked(credit);
        narrow(credit, smaller(credit->limit, budget_room(member_of(credit)->budget, BUDGET_EARNED_CREDIT)));
    }
    if (credit->owed > 0 && !lane_send(credit->lane, frame_about(WIRE_CREDIT, credit->kind, credit->owed))) {
        return false;
    }
    credit->received += credit->owed;
    credit->owed = 0;
    credit->need = 0;
    credit->lump = credit->window / 4;
    note_use(credit);
    if (has_spare_credit(credit) && budget_is_credit_awaited(member_of(credit)->budget)) {
        budget_sweep_later(member_of(credit)); /* the sender may leave it unused */
    }
    return true;
}

bool credit_write(struct rx_credit *accounts)
{
    for (size_t kind = 0; kind < CREDIT_KINDS; kind++) {
        if (accounts[kind].lump == CREDIT_IS_DUE && !write_credit(&accounts[kind])) {
            return false;
        }
    }
    return true;
}

static bool recall_if_idle(struct budget_holder *holder)
{
    struct rx_credit *credit = CONTAINER_OF(holder, struct rx_credit, holder);
    const struct budget_member *member = member_of(credit);
    if (!has_spare_credit(credit) || credit->need > 0 || credit->is_recalled || credit->lane->session->link == NULL) {
        return false;
    }
    uint64_t idle_after = IDLE_AFTER + lane_connection(credit->lane)->round_trip_us * MICROSECOND;
    if (member->engine->recent_time < credit->last_use + idle_after) {
        return budget_is_credit_awaited(member->budget);
    }
    recall(credit);
    return false;
}

static bool take_request(struct rx_credit *credit, uint64_t need)
{
    /* A need that the budget could never meet would hold up all who wait behind it. */
    uint64_t most = credit->kind == CREDIT_FOR_DATA
                        ? smaller(credit->limit, credit_cost(WIRE_PAYLOAD_MAX, 0, 0))
                        : credit_cost_of_rts(UCOMM_HEADER_MAX, lane_connection(credit->lane)->settings.max_frames);
    if (need == 0 || need > most) {
        return false;
    }
    credit->need = need;
    note_use(credit);
    budget_cancel(&credit->request);
    credit_settle(credit);
    return true;
}

/* A peer that could recall again without reading the answer would have the answers pile up. */
static bool take_recall(struct lane *lane, struct tx_credit *credit, enum credit_kind kind, uint64_t kept)
{
    if (lane->control_written < credit->return_ends_at) {
        return false;
    }
    lane_queue_control(lane, frame_about(WIRE_CREDIT_RETURN, kind, excess_over(credit->left, kept)));
    credit->return_ends_at = lane->control_written + lane->control_queue.size;
    credit->left = smaller(credit->left, kept);
    return true;
}

static bool take_return(struct rx_credit *credit, uint64_t amount)
{
    if (!credit->is_recalled || amount > credit_unspent(credit)) {
        return false;
    }
    credit->is_recalled = false;
    owe(credit, amount);
    narrow(credit, 0);
    credit_settle(credit);
    return true;
}

bool credit_take_frame(struct tx_credit *sending, struct rx_credit *receiving, const struct wire_frame *frame)
{
    enum credit_kind kind = frame->word >> KIND_SHIFT != 0 ? CREDIT_FOR_RTS : CREDIT_FOR_DATA;
    uint64_t amount = frame->word & AMOUNT_BITS;
    struct tx_credit *credit = &sending[kind];
    switch (frame->type) {
    case WIRE_CREDIT:
        credit->asked = 0;
        lane_want_write(receiving->lane);
        return !__builtin_add_overflow(credit->left, amount, &credit->left) && credit->left <= CREDIT_UNLIMITED;
    case WIRE_CREDIT_RECALL:
        return take_recall(receiving->lane, credit, kind, amount);
    case WIRE_CREDIT_REQUEST:
        return take_request(&receiving[kind], amount);
    case WIRE_CREDIT_RETURN:
        return take_return(&receiving[kind], amount);
    default:
        return false;
    }
}

static void open_account(struct rx_credit *credit, struct lane *lane, enum credit_kind kind, uint64_t limit)
{
    uint64_t floor = limit < CREDIT_UNLIMITED ? credit_floor(kind, limit) : limit;
    *credit = (struct rx_credit){.window = floor,
                                 .lump = floor / 4,
                                 .floor = floor,
                                 .limit = limit,
                                 .kind = kind,
                                 .lane = lane,
                                 .request.granted = budget_granted,
                                 .holder.sweep = recall_if_idle};
    list_init(&credit->holder.node);
    note_use(credit);
}

void credit_open(struct rx_credit *accounts, struct lane *lane, uint64_t limit)
{
    open_account(&accounts[CREDIT_FOR_DATA], lane, CREDIT_FOR_DATA, limit);
    open_account(&accounts[CREDIT_FOR_RTS], lane, CREDIT_FOR_RTS, RTS_LIMIT);
}

uint64_t credit_open_wide(struct rx_credit *accounts)
{
    struct rx_credit *data = &accounts[CREDIT_FOR_DATA];
    struct budget *budget = member_of(data)->budget;
    uint64_t amount = smaller(data->limit - data->floor, share_of_plenty(data));
    uint64_t total = amount + amount / CREDIT_DATA_PER_RTS;
    if (budget_take(budget, BUDGET_FIRST_CREDIT, total, total) == 0) {
        return 0;
    }
    widen(data, amount);
    widen(&accounts[CREDIT_FOR_RTS], total - amount);
    for (size_t kind = 0; kind < CREDIT_KINDS; kind++) {
        accounts[kind].lump = accounts[kind].window / 4;
    }
    return amount;
}

void credit_owe_beyond_floor(struct rx_credit *accounts)
{
    for (struct rx_credit *credit = accounts; credit < accounts + CREDIT_KINDS; credit++) {
        owe(credit, credit->window - credit->floor);
        credit_settle(credit);
    }
}

void credit_close(struct rx_credit *accounts)
{
    for (struct rx_credit *credit = accounts; credit < accounts + CREDIT_KINDS; credit++) {
        budget_cancel(&credit->request);
        credit->held = 0;
        credit->owed = credit->window;
        narrow(credit, 0);
    }
}
