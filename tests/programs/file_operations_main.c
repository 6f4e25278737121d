/* file-operations PROJECT_DIRECTORY EXTERNAL_DIRECTORY [OPERATION...]: the task of the differential test. */
#include "tests/integration/differential/file_operations.h"

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    run_file_operations(argv[1], argv[2], argv + 3, (size_t)argc - 3, stdout);
    return 0;
}
