#include "lend/ledger.h"

#include "base/list.h"

static bool change(struct ledger *ledger, uint32_t slot, uint64_t from, uint64_t to)
{
    return atomic_compare_exchange_strong(&ledger->slots[slot], &from, to);
}

void ledger_offer(struct ledger *ledger, struct ticket ticket)
{
    ledger->slots[ticket.slot] = ticket.number;
}

bool ledger_withdraw(struct ledger *ledger, struct ticket ticket)
{
    return change(ledger, ticket.slot, ticket.number, 0);
}

bool ledger_is_released(const struct ledger *ledger, struct ticket ticket)
{
    return ledger->slots[ticket.slot] != ticket.number + 1;
}

bool ledger_has_marks(const struct ledger *ledger)
{
    uint64_t any = 0;
    for (size_t i = 0; i < COUNT_OF(ledger->marked_words); i++) {
        any |= ledger->marked_words[i];
    }
    return any != 0;
}

static uint32_t take_lowest_bit(uint64_t *bits)
{
    uint32_t index = (uint32_t)__builtin_ctzll(*bits);
    *bits &= *bits - 1;
    return index;
}

void ledger_collect(struct ledger *ledger, void (*marked)(uint32_t slot, void *arg), void *arg)
{
    for (uint32_t i = 0; i < COUNT_OF(ledger->marked_words); i++) {
        uint64_t words = ledger->marked_words[i] != 0 ? atomic_exchange(&ledger->marked_words[i], 0) : 0;
        while (words != 0) {
            uint32_t word = i * LEDGER_WORD_BITS + take_lowest_bit(&words);
            uint64_t slots = atomic_exchange(&ledger->marked_slots[word], 0);
            while (slots != 0) {
                marked(word * LEDGER_WORD_BITS + take_lowest_bit(&slots), arg);
            }
        }
    }
}

bool ledger_take(struct ledger *ledger, struct ticket ticket)
{
    return ticket.slot < LEDGER_SLOTS && ticket.number != 0 && ticket.number % 2 == 0 &&
           change(ledger, ticket.slot, ticket.number, ticket.number + 1);
}

static void mark(_Atomic uint64_t *bitmap, uint32_t index)
{
    atomic_fetch_or(&bitmap[index / LEDGER_WORD_BITS], UINT64_C(1) << index % LEDGER_WORD_BITS);
}

bool ledger_release(struct ledger *ledger, struct ticket ticket)
{
    change(ledger, ticket.slot, ticket.number + 1, 0);
    mark(ledger->marked_slots, ticket.slot);
    mark(ledger->marked_words, ticket.slot / LEDGER_WORD_BITS);
    return ledger->is_awaited != 0;
}
