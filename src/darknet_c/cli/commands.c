/* The table of commands, and choosing one. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "formats/text.h"

#define IMAGE_FLAGS "-names -letter_box -no_letter_box -dont_show " DN_MODEL_FLAGS
#define DETECT_FLAGS "-thresh -nms -hier -out -ext_output -save_labels -fullscreen " IMAGE_FLAGS
#define TRAIN_FLAGS "-clear -max_batches -seed -mAP_epochs -dont_show -threads -dialect -i -nogpu"
#define LIST_FLAGS "-letter_box -no_letter_box -dont_show " DN_MODEL_FLAGS
#define TOOL_FLAGS "-dialect -i -nogpu"

// clang-format off
static const dn_command COMMANDS[] = {
    {"detect", NULL, "CFG WEIGHTS [IMAGE]", "find objects in an image, or in each one named on stdin",
     DETECT_FLAGS, dn_detect_command, true},
    {"detector", "test", "DATA CFG WEIGHTS [IMAGE]", "the same, with the class names of a .data file",
     DETECT_FLAGS, dn_detector_test, true},
    {"new", NULL, "FOLDER", "make a folder of labelled images ready to train",
     "-model -size -names -out", NULL, false},
    {"detector", "check", "DATA [CFG]", "list every faulty label and image",
     "-threads", dn_detector_check, true},
    {"detector", "calc_anchors", "DATA", "cluster the training boxes' sizes",
     "-num_of_clusters -width -height -dont_show", dn_detector_anchors, false},
    {"detector", "train", "DATA CFG [WEIGHTS]", "train, fine-tune or resume a detector",
     "-map " TRAIN_FLAGS, dn_train_command, true},
    {"detector", "map", "DATA CFG WEIGHTS", "measure average precision, by Darknet's protocol and COCO's",
     "-thresh -iou_thresh -points " LIST_FLAGS, dn_detector_map, true},
    {"detector", "recall", "DATA CFG WEIGHTS", "measure how many truths any box covers",
     LIST_FLAGS, dn_detector_recall, true},
    {"detector", "valid", "DATA CFG WEIGHTS", "write the valid list's detections for a benchmark's own tools",
     "-out " LIST_FLAGS, dn_detector_valid, true},
    {"detector", "valid2", "DATA CFG WEIGHTS", "the same, averaged with the mirror images",
     "-out " LIST_FLAGS, dn_detector_valid, true},
    {"chart", NULL, "HISTORY [OUT]", "draw loss and mAP from a history or a Darknet log",
     "", NULL, false},
    {"classify", NULL, "CFG WEIGHTS [IMAGE]", "print an image's five likeliest classes",
     "-t " IMAGE_FLAGS, dn_classify_command, true},
    {"classifier", "predict", "DATA CFG WEIGHTS [IMAGE]", "the same, with the names and top of a .data file",
     "-t " IMAGE_FLAGS, dn_classifier_predict, true},
    {"classifier", "train", "DATA CFG [WEIGHTS]", "train, fine-tune or resume a classifier",
     "-topk " TRAIN_FLAGS, dn_train_command, true},
    {"classifier", "valid", "DATA CFG WEIGHTS", "accuracy on the valid list, from centre crops",
     "-t " DN_MODEL_FLAGS, dn_classifier_list, true},
    {"classifier", "valid10", "DATA CFG WEIGHTS", "the same from ten crops",
     "-t " DN_MODEL_FLAGS, dn_classifier_list, true},
    {"classifier", "validmulti", "DATA CFG WEIGHTS", "the same from four sizes and their mirror images",
     "-t " DN_MODEL_FLAGS, dn_classifier_list, true},
    {"classifier", "validfull", "DATA CFG WEIGHTS", "the same from whole images",
     "-t " DN_MODEL_FLAGS, dn_classifier_list, true},
    {"classifier", "validcrop", "DATA CFG WEIGHTS", "the same from stretched images",
     "-t " DN_MODEL_FLAGS, dn_classifier_list, true},
    {"classifier", "test", "DATA CFG WEIGHTS", "print all outputs for the test list",
     "-t " DN_MODEL_FLAGS, dn_classifier_list, true},
    {"classifier", "csv", "DATA CFG WEIGHTS", "print its best classes by number",
     "-t " DN_MODEL_FLAGS, dn_classifier_list, true},
    {"classifier", "label", "DATA CFG WEIGHTS", "print its best class by name",
     "-t " DN_MODEL_FLAGS, dn_classifier_list, true},
    {"speed", NULL, "CFG [PASSES]", "time forward passes, in all and layer by layer",
     DN_MODEL_FLAGS, dn_speed_command, false},
    {"ops", NULL, "CFG", "count the operations of a pass",
     DN_MODEL_FLAGS, dn_ops_command, false},
    {"export", NULL, "CFG WEIGHTS OUT", "write the model as ONNX",
     "-names -no_decode -size -dialect", NULL, false},
    {"partial", NULL, "CFG WEIGHTS OUT N", "keep the first N layers, as a backbone",
     TOOL_FLAGS, dn_partial_command, false},
    {"average", NULL, "CFG OUT WEIGHTS ...", "average checkpoints",
     TOOL_FLAGS, dn_average_command, false},
    {"rgbgr", NULL, "CFG WEIGHTS OUT", "exchange the red and blue inputs",
     TOOL_FLAGS, dn_rgbgr_command, false},
    {"rescale", NULL, "CFG WEIGHTS OUT", "move a model from inputs of -1..1 to inputs of 0..1",
     TOOL_FLAGS, dn_rescale_command, false},
    {"reset", NULL, "CFG WEIGHTS OUT", "fold batch normalisation into the weights, for the same cfg",
     TOOL_FLAGS, dn_reset_command, false},
    {"denormalize", NULL, "CFG WEIGHTS OUT", "fold it, for the cfg without batch_normalize",
     TOOL_FLAGS, dn_denormalize_command, false},
    {"normalize", NULL, "CFG WEIGHTS OUT", "add it, for the cfg with batch_normalize everywhere",
     TOOL_FLAGS, dn_normalize_command, false},
    {"statistics", NULL, "CFG WEIGHTS", "describe each connected layer that has batch normalisation",
     TOOL_FLAGS, dn_statistics_command, false},
    {"print", NULL, "CFG WEIGHTS N", "print the weights of layer N, a filter a line",
     TOOL_FLAGS, dn_print_command, false},
    {"oneoff", NULL, "CFG WEIGHTS OUT", "start a detector's classes from a classifier's",
     TOOL_FLAGS, dn_oneoff_command, false},
    {"oneoff2", NULL, "CFG WEIGHTS OUT N", "load the file, and again into the layers from N on",
     TOOL_FLAGS, dn_oneoff2_command, false},
};
// clang-format on

enum { EXIT_FAILED = 1, EXIT_USAGE = 2 };

static int print_usage(const dn_command *command, FILE *out)
{
    const char *sub = command->subcommand;
    return fprintf(out, "%s%s%s %s", command->name, sub ? " " : "", sub ? sub : "", command->usage);
}

static void print_commands(FILE *out)
{
    fputs("usage: darknet <function> [arguments] [flags]\n\n", out);
    for (int i = 0; i < DN_COUNT(COMMANDS); i++) {
        fputs("  ", out);
        const int width = print_usage(&COMMANDS[i], out);
        fprintf(out, "%*s %s\n", dn_max(0, 44 - width), "", COMMANDS[i].summary);
    }
    fputs("\n'darknet <function> --help' lists a function's flags; 'darknet --version' prints the "
          "version.\n",
          out);
}

static void print_help(const dn_command *command)
{
    fputs("usage: darknet ", stdout);
    print_usage(command, stdout);
    printf(" [flags]\n\n%s\n\n", command->summary);
    dn_print_flags(command, stdout);
}

/* The index of the first word after `start` that is neither a flag nor its value; argc if none is.
 */
static int next_word(int argc, char **argv, int start)
{
    int i = start + 1;
    while (i < argc && argv[i][0] == '-')
        i += 1 + dn_flag_takes_value(argv[i]);
    return dn_min(i, argc);
}

static bool has_word(int argc, char **argv, const char *spellings)
{
    for (int i = 1; i < argc; i++)
        if (dn_word_in(argv[i], spellings))
            return true;
    return false;
}

static const dn_command *find_command(const char *name, const char *subcommand)
{
    for (int i = 0; i < DN_COUNT(COMMANDS); i++)
        if (strcmp(name, COMMANDS[i].name) == 0 &&
            (!COMMANDS[i].subcommand || strcmp(subcommand, COMMANDS[i].subcommand) == 0))
            return &COMMANDS[i];
    return NULL;
}

static dn_status run(const dn_arguments *args, dn_error *err)
{
    DN_TRY(args->command->run(args, err));
    return fflush(stdout) || ferror(stdout) ? dn_fail_errno(err, errno, "cannot write the output")
                                            : DN_OK;
}

static int exit_status(dn_status status, const dn_error *err)
{
    if (status == DN_OK)
        return 0;
    fprintf(stderr, "darknet: %s\n", err->message);
    return status == DN_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
}

int dn_cli_main(int argc, char **argv, const dn_codec *codec,
                int (*hand_over)(int argc, char **argv))
{
    const int name = next_word(argc, argv, 0), sub = next_word(argc, argv, name);
    const bool help =
        has_word(argc, argv, "--help -help") || (argc == 2 && dn_word_in(argv[1], "-h help"));
    if (has_word(argc, argv, "--version -version")) {
        puts("darknet (pydarknet) " DN_VERSION);
        return 0;
    }
    const dn_command *command =
        name < argc ? find_command(argv[name], sub < argc ? argv[sub] : "") : NULL;
    if (help) {
        command ? print_help(command) : print_commands(stdout);
        return 0;
    }
    if (!command) {
        if (name < argc)
            fprintf(stderr, "Not an option: %s %s\n", argv[name], sub < argc ? argv[sub] : "");
        print_commands(stderr);
        return EXIT_USAGE;
    }

    char **words = calloc((size_t)argc, sizeof *words);
    int count = 0;
    for (int i = 1; words && i < argc; i++)
        if (i != name && (i != sub || !command->subcommand))
            words[count++] = argv[i];
    dn_error err;
    dn_arguments args = {.command = command, .codec = codec};
    const dn_status parsing = words ? dn_parse_arguments(count, words, &args, &err)
                                    : dn_fail_memory(&err, "the arguments");
    const bool native = command->run && (codec || !command->reads_images);
    const int status = parsing != DN_OK ? exit_status(parsing, &err)
                       : native         ? exit_status(run(&args, &err), &err)
                                        : hand_over(argc, argv);
    free(words);
    return status;
}
