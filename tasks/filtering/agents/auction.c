#include "tasks/filtering/agents/auction.h"

#include <math.h>

/* Each slot that a cluster wins discounts its other bids, so that smaller clusters also win slots. */
#define CLUSTER_DISCOUNT 0.95
/* A lower confidence is treated as noise. */
#define MIN_CONFIDENCE 0.03
/* The weight with which similarity to recently disliked documents reduces an agent's confidence. */
#define AVERSION_WEIGHT 0.6
#define HIGH_FITNESS_THRESHOLD 0.75

enum { MIN_PROPOSALS = 3, EXPLORATION_SAMPLE_COUNT = 10 };

typedef struct {
    const Agent *agent;
    uint32_t document;
    double confidence, amount;
} Bid;

typedef struct {
    const Ecosystem *ecosystem;
    const DocumentIndex *document_index;
    bool *is_shown;
    double *aversion; /* of each document */
    GArray *bids, *selected_documents;
} Auction;

static void submit_bids(const Auction *auction, const Agent *agent, uint32_t count)
{
    const DocumentIndex *document_index = auction->document_index;
    g_autofree double *trust = g_new(double, ids_get_count(document_index->sources) + 1);
    for (uint32_t i = 0; i < ids_get_count(document_index->sources); i++)
        trust[i] = discovery_compute_trust(auction->ecosystem->discovery,
                                           ids_get_name(document_index->sources, i), agent->keywords);
    g_autofree double *confidence = document_index_compute_scores(document_index, agent->keywords);
    g_autofree ScoredId *entries = g_new(ScoredId, count);
    TopK top_k = {entries, 0, count};
    for (uint32_t i = 0; i < document_index->count; i++) {
        double net_confidence = confidence[i] - AVERSION_WEIGHT * MAX(0, auction->aversion[i]);
        if (!auction->is_shown[i] && net_confidence >= MIN_CONFIDENCE)
            top_k_add_candidate(&top_k, net_confidence * trust[document_index->source[i]], i);
    }
    top_k_sort(&top_k);
    for (uint32_t i = 0; i < top_k.count; i++) {
        Bid bid = {agent, entries[i].id, confidence[entries[i].id], entries[i].score * sqrt(agent->credit)};
        g_array_append_val(auction->bids, bid);
    }
}

static int compare_bids_descending(const void *a, const void *b)
{
    double left = ((const Bid *)a)->amount, right = ((const Bid *)b)->amount;
    return (left < right) - (left > right);
}

/* Awards one slot to the highest bid. Returns false if no bid remains. */
static bool award_next_slot(const Auction *auction)
{
    g_array_sort(auction->bids, compare_bids_descending);
    SelectedDocument selected = {0};
    for (guint i = 0; i < auction->bids->len; i++) {
        Bid *bid = &g_array_index(auction->bids, Bid, i);
        if (auction->is_shown[bid->document])
            continue;
        if (!selected.agent)
            selected = (SelectedDocument){.document = bid->document, .agent = bid->agent};
        if (bid->document == selected.document && selected.proposers.count < MAX_PROPOSERS) {
            selected.proposers.id[selected.proposers.count] = bid->agent->id;
            selected.proposers.confidence[selected.proposers.count++] = bid->confidence;
        }
        if (bid->agent->cluster == selected.agent->cluster)
            bid->amount *= CLUSTER_DISCOUNT;
    }
    if (!selected.agent)
        return false;
    auction->is_shown[selected.document] = true;
    g_array_append_val(auction->selected_documents, selected);
    return true;
}

/* At high fitness, exploration prefers documents dissimilar to all recently rated ones. Otherwise it prefers
 * those least similar to disliked and most similar to liked documents. */
static double compute_exploration_cost(const Auction *auction, uint32_t document)
{
    return auction->ecosystem->fitness >= HIGH_FITNESS_THRESHOLD ? fabs(auction->aversion[document])
                                                                 : auction->aversion[document];
}

/* Fills each remaining slot with the lowest-cost document of a random sample. */
static void add_exploration_documents(const Auction *auction, uint32_t size, Rng *rng)
{
    g_autofree uint32_t *unselected = g_new(uint32_t, auction->document_index->count + 1);
    uint32_t count = 0;
    for (uint32_t i = 0; i < auction->document_index->count; i++)
        if (!auction->is_shown[i])
            unselected[count++] = i;
    while (count > 0 && auction->selected_documents->len < size) {
        uint64_t best = rng_next_bounded(rng, count);
        for (int draw = 1; draw < EXPLORATION_SAMPLE_COUNT; draw++) {
            uint64_t other = rng_next_bounded(rng, count);
            best = compute_exploration_cost(auction, unselected[other]) <
                           compute_exploration_cost(auction, unselected[best])
                       ? other
                       : best;
        }
        g_array_append_vals(auction->selected_documents, &(SelectedDocument){.document = unselected[best]},
                            1);
        auction->is_shown[unselected[best]] = true;
        unselected[best] = unselected[--count];
    }
}

GArray *auction_run(const Ecosystem *ecosystem, const DocumentIndex *document_index, bool *is_shown,
                    uint32_t size, Rng *rng)
{
    g_autofree double *aversion = document_index_compute_scores(document_index, ecosystem->aversion);
    g_autoptr(GArray) bids = g_array_new(FALSE, FALSE, sizeof(Bid));
    Auction auction = {ecosystem, document_index, is_shown,
                       aversion,  bids,           g_array_new(FALSE, FALSE, sizeof(SelectedDocument))};
    for (guint i = 0; i < ecosystem->agents->len; i++)
        submit_bids(&auction, ecosystem->agents->pdata[i],
                    MAX(MIN_PROPOSALS, 2 * size / ecosystem->agents->len));
    double fitness_deficit = 1 - ecosystem->fitness;
    uint32_t exploration_count =
        (uint32_t)(size * ecosystem->options.exploration * fitness_deficit * fitness_deficit +
                   rng_next_uniform(rng));
    while (auction.selected_documents->len + exploration_count < size && award_next_slot(&auction))
        continue;
    add_exploration_documents(&auction, size, rng);
    return auction.selected_documents;
}
