#include "cli/cli.h"

int main(int argc, char **argv)
{
    return ibid_main(argc, argv);
}
