"""The problems of bench_samplers.py, run in the peer's environment.

    peer_optuna.py optimize PROBLEM SEEDS [multivariate]   Optuna's best value after 100 trials, by seed, as JSON
    peer_optuna.py propose TRIALS                          one search of a function that costs nothing
    peer_optuna.py serve                                   evaluates trials for xpflow, to save Python's start-up
"""
import json
import math
import socketserver
import sys
import warnings
from functools import cache

HARTMANN_WEIGHTS = (1.0, 1.2, 3.0, 3.2)
HARTMANN_SCALES = (
    (10, 3, 17, 3.5, 1.7, 8),
    (0.05, 10, 17, 0.1, 8, 14),
    (3, 3.5, 1.7, 10, 17, 8),
    (17, 8, 0.05, 10, 0.1, 14),
)
HARTMANN_CENTRES = (
    (1312, 1696, 5569, 124, 8283, 5886),
    (2329, 4135, 8307, 3736, 1004, 9991),
    (2348, 1451, 3522, 2883, 3047, 6650),
    (4047, 8828, 8732, 5743, 1091, 381),
)
MAX_EPOCHS = 27


def compute_branin(x, y):
    valley = y - 5.1 / (4 * math.pi**2) * x**2 + 5 / math.pi * x - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x) + 10 - 0.397887


def compute_hartmann(*point):
    return 3.32237 - sum(
        weight * math.exp(-sum(a * (x - p / 1e4) ** 2 for a, x, p in zip(scales, point, centre)))
        for weight, scales, centre in zip(HARTMANN_WEIGHTS, HARTMANN_SCALES, HARTMANN_CENTRES)
    )


def compute_rosenbrock(*point):
    return sum(100 * (y - x * x) ** 2 + (1 - x) ** 2 for x, y in zip(point, point[1:]))


def compute_ackley(*point):
    radius = math.sqrt(sum(x * x for x in point) / len(point))
    ripple = sum(math.cos(2 * math.pi * x) for x in point) / len(point)
    return 20 + math.e - 20 * math.exp(-0.2 * radius) - math.exp(ripple)


def compute_rastrigin(*point):
    return sum(10 + x * x - 10 * math.cos(2 * math.pi * x) for x in point)


def compute_griewank(*point):
    return 1 + sum(x * x for x in point) / 4000 - math.prod(math.cos(x / (i + 1) ** 0.5) for i, x in enumerate(point))


def compute_styblinski_tang(*point):
    return sum((x**4 - 16 * x * x + 5 * x) / 2 + 39.16617 for x in point)


def compute_schwefel(*point):
    return sum(418.9829 - x * math.sin(abs(x) ** 0.5) for x in point)


@cache
def load_digits():
    from sklearn import datasets, model_selection

    features, labels = datasets.load_digits(return_X_y=True)
    return model_selection.train_test_split(
        features / 16, labels, train_size=384, test_size=500, random_state=0, stratify=labels
    )


def compute_network_loss(rate, l2, units, activation, epochs=MAX_EPOCHS):
    """Validation log loss. With a fixed seed, a longer fit is the continuation of a shorter one."""
    import numpy
    from sklearn.neural_network import MLPClassifier

    train, validation, train_labels, validation_labels = load_digits()
    model = MLPClassifier(
        (int(units),), activation, alpha=l2, learning_rate_init=rate, batch_size=128, max_iter=int(epochs),
        n_iter_no_change=MAX_EPOCHS, random_state=0,
    ).fit(train, train_labels)
    probabilities = model.predict_proba(validation)[range(len(validation)), validation_labels]
    return float(-numpy.log(numpy.maximum(probabilities, 1e-15)).mean())


# Each function's minimum is 0. Ranges are in xpflow's syntax.
PROBLEMS = {
    "branin": (compute_branin, ["-5.0..10.0", "0.0..15.0"]),
    "hartmann": (compute_hartmann, ["0.0..1.0"] * 6),
    "rosenbrock": (compute_rosenbrock, ["-5.0..10.0"] * 4),
    "ackley": (compute_ackley, ["-15.0..30.0"] * 5),
    "rastrigin": (compute_rastrigin, ["-5.12..5.12"] * 5),
    "griewank": (compute_griewank, ["-600.0..600.0"] * 10),
    "styblinski-tang": (compute_styblinski_tang, ["-5.0..5.0"] * 5),
    "schwefel": (compute_schwefel, ["-500.0..500.0"] * 3),
    "digits": (compute_network_loss, ["1e-4..1.0:log", "1e-6..10.0:log", "4..64:log", "relu|tanh|logistic"]),
}


def suggest_value(trial, name, text):
    if "|" in text:
        return trial.suggest_categorical(name, text.split("|"))
    low, high = text.removesuffix(":log").split("..")
    if low.isdigit() and high.isdigit():
        return trial.suggest_int(name, int(low), int(high), log=text.endswith(":log"))
    return trial.suggest_float(name, float(low), float(high), log=text.endswith(":log"))


def run_optuna(problem, trial_count, **options):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    function, ranges = PROBLEMS[problem]
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(**options))
    study.optimize(
        lambda trial: function(*(suggest_value(trial, f"x{i}", text) for i, text in enumerate(ranges))), trial_count
    )
    return study.best_value


class TrialHandler(socketserver.StreamRequestHandler):
    def handle(self):
        problem, *arguments = self.rfile.readline().decode().split()
        value = PROBLEMS[problem][0](*(text if text.isalpha() else float(text) for text in arguments))
        self.wfile.write(json.dumps({"loss": value}).encode() + b"\n")


def main():
    warnings.simplefilter("ignore")
    mode, *arguments = sys.argv[1:]
    if mode == "optimize":
        is_multivariate = arguments[2:] == ["multivariate"]
        seeds = range(1, int(arguments[1]) + 1)
        print(json.dumps([run_optuna(arguments[0], 100, seed=seed, multivariate=is_multivariate) for seed in seeds]))
    elif mode == "propose":
        run_optuna("rastrigin", int(arguments[0]), seed=1)
    else:
        with socketserver.TCPServer(("127.0.0.1", 0), TrialHandler) as server:
            print(server.server_address[1], flush=True)
            server.serve_forever()


if __name__ == "__main__":
    main()
