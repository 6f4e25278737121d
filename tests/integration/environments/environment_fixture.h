/* environment_fixture.h: projects whose environments come from mock tools. tests/ecosystem uses the real
 * ones. */
#pragma once

#include "tests/integration/engine_support.h"

/* One task, `t`, that writes what `greet` prints. */
#define GREETING_WORKFLOW \
    "environment: {conda: environment.yml}\n" \
    "tasks: [{id: t, command: 'greet > {out.o}', outputs: {o: o}}]\n"

typedef struct {
    TestProject *project; /* with an environment.yml that asks for `greet` */
    /* $MOCK, which has the tools in bin/, version 1 of `greet`, and the built environments in built/. */
    TestProject *machine;
} EnvironmentFixture;

EnvironmentFixture create_environment_fixture(const char *workflow);
/* Adds a version of `greet`, which prints "version VERSION". */
void publish_greeting(const EnvironmentFixture *fixture, int version);
/* What the tools have done since the last call, separated by spaces. */
const char *take_tool_log(const EnvironmentFixture *fixture);
/* Runs shell code in the prefix of the only conda environment. */
void alter_environment(const EnvironmentFixture *fixture, const char *code);
