// Sends a photo through the image pipeline on a running grd, and writes the result. It does so as
// two clients with the same requests: one asks for its tasks to run one at a time, the other lets
// the daemon overlap them. The results must be equal, and the times show what overlapping gains.
#include "base/allocate.h"
#include "base/clock.h"
#include "demos/image_pipeline/photo.h"
#include "demos/image_pipeline/pipeline.h"

#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXIT_USAGE 2
#define MAX_ROUNDS 101
#define TIME_BUDGET_NS (500 * NS_PER_MS)
#define MAX_AMOUNT 1000

static const char usage[] =
    "Usage: image_pipeline [--amount NUMBER] [--rounds COUNT] PHOTO [RESULT]\n\n"
    "Sharpens the subject of a PNG or JPEG photo and softens its background, on a running grd.\n"
    "RESULT is result.png unless given, and a JPEG if its name ends in .jpg.\n\n"
    "  --amount NUMBER  how strongly to sharpen, from 0 to 1000 (default 30)\n"
    "  --rounds COUNT   the most rounds to time, from 1 to 101 (default 101, or half a second)\n";

struct job {
    const char *photo_path;
    const char *result_path;
    double amount;
    size_t max_rounds;
    struct photo photo;
    struct plan plan;
};

static double parse_number(const char *option, const char *text, double low, double high)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= low && number <= high)) {
        errx(EXIT_USAGE, "%s takes a number from %g to %g, not \"%s\"", option, low, high, text);
    }
    return number;
}

static void parse_arguments(struct job *job, int argc, char **argv)
{
    static const struct option choices[] = {{"amount", required_argument, NULL, 'a'},
                                            {"rounds", required_argument, NULL, 'r'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    int choice;
    while ((choice = getopt_long(argc, argv, "h", choices, NULL)) == 'a' || choice == 'r') {
        if (choice == 'a') {
            job->amount = parse_number("--amount", optarg, 0, MAX_AMOUNT);
        } else {
            job->max_rounds = (size_t)parse_number("--rounds", optarg, 1, MAX_ROUNDS);
        }
    }
    if (choice != -1 || argc - optind < 1 || argc - optind > 2) {
        fputs(usage, choice == 'h' ? stdout : stderr);
        exit(choice == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
    }
    job->photo_path = argv[optind];
    job->result_path = argc - optind == 2 ? argv[optind + 1] : "result.png";
}

static void require(grd_client *client, bool is_done)
{
    if (!is_done) {
        const struct grd_error *error = grd_last_error(client);
        errx(EXIT_FAILURE, "%s%s%s", error->message, *error->log ? "\n" : "", error->log);
    }
}

static grd_client *connect_with(const char *execution)
{
    grd_client *client;
    int status = grd_connect(&client, &(struct grd_options){.execution = execution});
    require(client, status == 0);
    return client;
}

static void print_devices(const grd_client *client)
{
    const struct grd_device *device;
    for (size_t i = 0; (device = grd_device(client, i)); i++) {
        printf("Device  %s\n", device->name);
    }
}

static int compare_times(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

// Gives the median time of a warm round in milliseconds, and closes the client.
static double process(const struct job *job, grd_client *client, uint8_t *result)
{
    // The first round also loads the module and finds memory, so it is not timed.
    struct pipeline pipeline;
    require(client, pipeline_init(&pipeline, client, &job->plan, job->photo.pixels) &&
                        pipeline_run(&pipeline) && pipeline_read(&pipeline, result));

    double times_ms[MAX_ROUNDS];
    size_t count = 0;
    uint64_t deadline_ns = clock_now_ns() + TIME_BUDGET_NS;
    do {
        uint64_t start_ns = clock_now_ns();
        require(client, pipeline_run(&pipeline));
        times_ms[count++] = (double)(clock_now_ns() - start_ns) / (double)NS_PER_MS;
    } while (count < job->max_rounds && clock_now_ns() < deadline_ns);
    grd_close(client);
    qsort(times_ms, count, sizeof(*times_ms), compare_times);
    return times_ms[count / 2];
}

int main(int argc, char **argv)
{
    struct job job = {.amount = PLAN_DEFAULT_AMOUNT, .max_rounds = MAX_ROUNDS};
    struct photo *photo = &job.photo;
    setlinebuf(stdout);
    parse_arguments(&job, argc, argv);
    photo_load(photo, job.photo_path);
    plan_init(&job.plan, photo->width, photo->height, photo->colour_count, (float)job.amount);

    grd_client *client = connect_with("sync");
    print_devices(client);
    printf("Photo   %s, %d x %d, %s%s: %zu kernels\n", job.photo_path, photo->width, photo->height,
           photo->colour_count == 1 ? "grey" : "colour", photo->has_alpha ? " with alpha" : "",
           photo->colour_count * STEP_COUNT);

    size_t size = job.plan.pixel_count * photo->colour_count;
    uint8_t *in_order = allocate(size);
    double sync_ms = process(&job, client, in_order);
    printf("sync    %.3f ms, one kernel at a time\n", sync_ms);
    // The result takes the place of the colours, and so keeps the alpha.
    double async_ms = process(&job, connect_with("async"), photo->pixels);
    printf("async   %.3f ms, overlapped by grd: %.2f times as fast\n", async_ms,
           sync_ms / async_ms);
    if (memcmp(in_order, photo->pixels, size) != 0) {
        errx(EXIT_FAILURE, "the sync and async results differ, which is a bug in grd");
    }

    photo_save(photo, job.result_path);
    printf("Result  %s\n", job.result_path);
    free(in_order);
    free(photo->pixels);
    return EXIT_SUCCESS;
}
