#include "tasks/text/languages.h"

static const Language english = {
    .variant = {.name = "english", .help = "English stop words, and Snowball's Porter2 stemmer"},
    /* Lucene's stop words, on which the metric values of RecMetrics depend. */
    .core_stop_words =
        "a an and are as at be but by for if in into is it no not of on or such that the their then "
        "there these they this to was will with",
    .other_stop_words =
        "i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself "
        "she her "
        "hers herself its itself them theirs themselves what which who whom whose those when where why how "
        "here "
        "am were been being have has had having do does did doing would should could can cannot may might "
        "must shall "
        "im ive youre youve youd youll hes shes weve theyre theyve theyd theyll thats theres whats isnt "
        "arent "
        "wasnt werent hasnt havent hadnt doesnt dont didnt wont wouldnt shouldnt couldnt cant "
        "about above across after against along among around before behind below between down during from "
        "off onto "
        "out over since through to under until up upon within without because while although though nor so "
        "than "
        "whether yet again also ever further just now once only too very all any both each either every few "
        "more "
        "most much many neither other own same some",
};

static const Language portuguese = {
    .variant = {.name = "portuguese", .help = "Portuguese stop words, and Snowball's stemmer"},
    .core_stop_words =
        "o a os as um uma uns umas de do da dos das em no na nos nas ao aos à às por para com e ou "
        "mas que se não é",
    .other_stop_words =
        "eu tu ele ela nós vós eles elas você vocês me te lhe lhes vos mim ti si meu minha meus minhas teu "
        "tua teus "
        "tuas seu sua seus suas nosso nossa nossos nossas dele dela deles delas este esta estes estas esse "
        "essa "
        "esses essas aquele aquela aqueles aquelas isto isso aquilo deste desta desse dessa disso neste "
        "nesta nesse "
        "nessa num numa pelo pela pelos pelas pra qual quais quem cujo cuja onde quando como porque pois nem "
        "até "
        "após ante contra desde entre sem sob sobre já ainda também só muito muita muitos muitas mais menos "
        "mesmo "
        "mesma todo toda todos todas cada outro outra outros outras depois antes aqui ali lá então "
        "ser sou somos são era eram fui foi fomos foram seja sejam fosse fossem for será serão seria sido "
        "sendo "
        "estar estou está estamos estão estava estavam esteve estiveram esteja ter tenho tem temos têm tinha "
        "tinham "
        "tive teve tiveram tenha terá teria tido haver há havia houve haja",
};

const Variant *const languages[] = {&english.variant, &portuguese.variant, NULL};
