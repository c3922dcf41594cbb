/* A TORCS robot that lets another process drive, in lock step. MIT licence, as the rest of funsearch.
 *
 * It includes no TORCS header: the offsets below are those of TORCS 1.3.7 on x86-64.
 *
 * After the countdown the simulator stops here for good and becomes a template. For each byte on the
 * control pipe it forks, and the child drives one episode, so that every episode starts from the same
 * bits. simulator.py is the other end of the three pipes and must agree with the structs below.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define AT(type, base, offset) (*(type *)((char *)(base) + (offset)))
#define FLOAT(base, offset) AT(float, base, offset)
#define INT(base, offset) AT(int32_t, base, offset)
#define DOUBLE(base, offset) AT(double, base, offset)
#define POINTER(base, offset) AT(void *, base, offset)

enum { MODULE_NAME = 0, MODULE_DESCRIPTION = 8, MODULE_INIT = 16, MODULE_INDEX = 28 };
enum { ON_TRACK = 0, ON_RACE = 8, ON_DRIVE = 24, ON_SHUTDOWN = 40, ROBOT_INDEX = 48 };
enum { SITUATION_TIME = 40 };
enum { TRACK_SEGMENTS = 48, TRACK_LENGTH = 56, TRACK_LAST = 144 };
enum {
    SEG_KIND = 12, SEG_WIDTH = 28, SEG_RIGHT_RADIUS = 48, SEG_LEFT_RADIUS = 52, SEG_ARC = 56,
    SEG_CENTRE = 60, SEG_START_LEFT = 72, SEG_START_RIGHT = 84, SEG_END_LEFT = 96, SEG_END_RIGHT = 108,
    SEG_HEADING = 120, SEG_NEXT = 232, SEG_PREVIOUS = 240
};
enum { RIGHT = 1, LEFT = 2, STRAIGHT = 3 };
enum {
    CAR_NAME = 4, CAR_SKILL = 144, CAR_POSITION = 328, CAR_YAW = 348, CAR_VELOCITY = 352,
    CAR_SEGMENT = 544, CAR_PROGRESS = 556, CAR_OFFSET = 564, CAR_LAP_TIME = 704, CAR_LAST_LAP = 712,
    CAR_DISTANCE = 784, CAR_WHEEL_SPIN = 920, CAR_WHEEL_STRIDE = 88, CAR_FUEL = 1348, CAR_ENGINE = 1352,
    CAR_DAMAGE = 1496, CAR_STEER = 1536, CAR_ACCEL = 1540, CAR_BRAKE = 1544, CAR_CLUTCH = 1548,
    CAR_GEAR = 1552
};

enum { RAYS = 19, EXIT_UNKNOWN_BUILD = 86 };
static const char NAME[] = "funsearch";
static const double RANGE = 200, HALF_TICK = 0.011;

struct greeting { int32_t segments; float length, lead_in; };
struct piece { float left[2], right[2], centre[2], turn; }; /* where a segment starts, and how it bends */
struct command { float steer, accel, brake, hold; int32_t gear; };
struct reading {
    double time, lap_time, last_lap;
    float distance, damage, x, y, yaw;
    float angle, ranges[RAYS], track_pos, speed[3], wheel_spin[4], rpm;
};

static int control_pipe, command_pipe, reading_pipe, in_episode;
static float ray_degrees[RAYS], start_distance;
static void *track;
static struct command held = {.gear = 1};
static double held_until;

/* Pipes. A closed one means that nobody is left to drive for. */

static int receive(int pipe, void *data, size_t size) {
    while (size) {
        ssize_t count = read(pipe, data, size);
        if (count < 0 && errno == EINTR) continue;
        if (count <= 0) return 0;
        data = (char *)data + count, size -= count;
    }
    return 1;
}

static void report(const void *data, size_t size) {
    while (write(reading_pipe, data, size) < 0) /* atomic: every record is shorter than PIPE_BUF */
        if (errno != EINTR) _exit(0);
}

/* Range finders. */

typedef struct { double x, y; } vec;

static vec point(void *base, int offset) { return (vec){FLOAT(base, offset), FLOAT(base, offset + 4)}; }
static vec minus(vec a, vec b) { return (vec){a.x - b.x, a.y - b.y}; }
static double dot(vec a, vec b) { return a.x * b.x + a.y * b.y; }
static double cross(vec a, vec b) { return a.x * b.y - a.y * b.x; }

/* How far the ray goes until it crosses the line from a to b, from its left to its right. */
static double to_line(vec origin, vec ray, vec a, vec b) {
    vec line = minus(b, a);
    double approach = cross(ray, line);
    return approach > 0 ? cross(minus(a, origin), line) / approach : INFINITY;
}

/* How far the ray goes until it leaves the road, were this segment to go on for ever. */
static double to_edge(void *segment, vec origin, vec ray, double entered) {
    if (INT(segment, SEG_KIND) == STRAIGHT) {
        /* The edges run at right angles to the start line: a short segment's own corners are too close
         * together to give their direction in single precision. */
        vec left = point(segment, SEG_START_LEFT), right = point(segment, SEG_START_RIGHT);
        vec across = minus(left, right);
        double drift = dot(ray, across);
        return drift ? dot(minus(drift > 0 ? left : right, origin), across) / drift : INFINITY;
    }
    double a = FLOAT(segment, SEG_LEFT_RADIUS), b = FLOAT(segment, SEG_RIGHT_RADIUS);
    double inner = a < b ? a : b, outer = a < b ? b : a;
    vec centre = minus(point(segment, SEG_CENTRE), origin);
    double nearest = dot(centre, ray), miss = fabs(cross(centre, ray));
    /* Once past its nearest point to the centre, the ray can only reach the outer edge. */
    if (miss < inner && nearest > entered) return nearest - sqrt(inner * inner - miss * miss);
    return miss < outer ? nearest + sqrt(outer * outer - miss * miss) : entered;
}

/* A ray that stays on the road runs with the traffic or against it all the way. */
static double range(void *segment, vec origin, vec ray, int forward) {
    double entered = 0;
    for (int left = INT(track, TRACK_SEGMENTS); left && entered < RANGE; left--) {
        double edge = to_edge(segment, origin, ray, entered);
        double leaves = forward
            ? to_line(origin, ray, point(segment, SEG_END_RIGHT), point(segment, SEG_END_LEFT))
            : to_line(origin, ray, point(segment, SEG_START_LEFT), point(segment, SEG_START_RIGHT));
        /* In a curve of more than half a turn, the far end's line can lie behind the ray. */
        int behind = leaves < entered && INT(segment, SEG_KIND) != STRAIGHT && FLOAT(segment, SEG_ARC) > M_PI;
        if (edge <= leaves || behind) return edge < entered ? entered : edge < RANGE ? edge : RANGE;
        if (leaves > entered) entered = leaves;
        segment = POINTER(segment, forward ? SEG_NEXT : SEG_PREVIOUS);
    }
    return RANGE;
}

/* Sensors. */

static int bend(void *segment) { /* anticlockwise is positive */
    return (INT(segment, SEG_KIND) == LEFT) - (INT(segment, SEG_KIND) == RIGHT);
}

static float track_pos(void *car) {
    return 2 * FLOAT(car, CAR_OFFSET) / FLOAT(POINTER(car, CAR_SEGMENT), SEG_WIDTH);
}

static void report_sensors(void *car, double time) {
    void *segment = POINTER(car, CAR_SEGMENT);
    vec origin = point(car, CAR_POSITION);
    double yaw = FLOAT(car, CAR_YAW);
    double heading = FLOAT(segment, SEG_HEADING) + bend(segment) * (double)FLOAT(car, CAR_PROGRESS);
    struct reading now = {
        .time = time, .lap_time = DOUBLE(car, CAR_LAP_TIME), .last_lap = DOUBLE(car, CAR_LAST_LAP),
        .distance = FLOAT(car, CAR_DISTANCE) - start_distance, .damage = INT(car, CAR_DAMAGE),
        .x = origin.x, .y = origin.y, .yaw = yaw,
        .angle = remainder(heading - yaw, 2 * M_PI), .track_pos = track_pos(car),
        .rpm = 10 * FLOAT(car, CAR_ENGINE),
    };
    vec along = {cos(heading), sin(heading)};
    for (int i = 0; i < RAYS; i++) {
        double bearing = yaw - ray_degrees[i] * (M_PI / 180);
        vec ray = {cos(bearing), sin(bearing)};
        now.ranges[i] = fabsf(now.track_pos) > 1 ? -1 : range(segment, origin, ray, dot(ray, along) >= 0);
    }
    for (int i = 0; i < 3; i++) now.speed[i] = 3.6f * FLOAT(car, CAR_VELOCITY + 4 * i);
    for (int i = 0; i < 4; i++) now.wheel_spin[i] = FLOAT(car, CAR_WHEEL_SPIN + CAR_WHEEL_STRIDE * i);
    report(&now, sizeof now);
}

/* The template. */

static void greet(void *car) {
    start_distance = FLOAT(car, CAR_DISTANCE);
    struct greeting greeting = {INT(track, TRACK_SEGMENTS), FLOAT(track, TRACK_LENGTH), -start_distance};
    report(&greeting, sizeof greeting);
    void *segment = POINTER(track, TRACK_LAST);
    for (int i = 0; i < greeting.segments; i++) {
        segment = POINTER(segment, SEG_NEXT);
        vec left = point(segment, SEG_START_LEFT), right = point(segment, SEG_START_RIGHT);
        vec centre = bend(segment) ? point(segment, SEG_CENTRE) : left;
        float turn = bend(segment) ? bend(segment) * FLOAT(segment, SEG_ARC) : 0;
        struct piece piece = {{left.x, left.y}, {right.x, right.y}, {centre.x, centre.y}, turn};
        report(&piece, sizeof piece);
    }
}

static void episode_died(int signal_number) {
    wait(NULL);
    _exit(128 + signal_number); /* which closes the pipes, so the other end learns of it at once */
}

/* Returns only in a child. */
static void fork_episodes(void) {
    pid_t template = getpid(), episode = 0;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (;;) {
        char request;
        int wanted = receive(control_pipe, &request, 1);
        signal(SIGCHLD, SIG_DFL);
        if (episode) kill(episode, SIGKILL), waitpid(episode, NULL, 0);
        if (!wanted) _exit(0);
        sigaction(SIGCHLD, &(struct sigaction){.sa_handler = episode_died, .sa_flags = SA_NOCLDSTOP}, NULL);
        episode = fork();
        if (episode < 0) _exit(1);
        if (episode == 0) break;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != template) _exit(0);
    in_episode = 1;
}

/* What TORCS calls. */

static void on_track(int index, void *new_track, void *parameters, void **setup, void *situation) {
    track = new_track;
    *setup = NULL;
}

/* Another build keeps other things at these offsets. Look before following any pointer. */
static void on_race(int index, void *car, void *situation) {
    if (memcmp((char *)car + CAR_NAME, NAME, sizeof NAME) || INT(car, CAR_SKILL) != 2
        || !(FLOAT(track, TRACK_LENGTH) > 100) || INT(track, TRACK_SEGMENTS) < 2)
        _exit(EXIT_UNKNOWN_BUILD);
}

static void on_drive(int index, void *car, void *situation) {
    double time = DOUBLE(situation, SITUATION_TIME);
    if (time >= 0 && !in_episode) {
        if (!(FLOAT(car, CAR_FUEL) > 1 && FLOAT(car, CAR_FUEL) < 200)) _exit(EXIT_UNKNOWN_BUILD);
        if (!receive(control_pipe, ray_degrees, sizeof ray_degrees)) _exit(0);
        greet(car);
        fork_episodes();
    }
    /* Leaving the road cuts a step short, so that a long control period cannot jump a corner. */
    if (in_episode && (time >= held_until || fabsf(track_pos(car)) > 1)) {
        report_sensors(car, time);
        if (!receive(command_pipe, &held, sizeof held)) _exit(0);
        held_until = time + held.hold - HALF_TICK;
    }
    FLOAT(car, CAR_STEER) = held.steer;
    FLOAT(car, CAR_ACCEL) = held.accel;
    FLOAT(car, CAR_BRAKE) = held.brake;
    FLOAT(car, CAR_CLUTCH) = 0;
    INT(car, CAR_GEAR) = held.gear;
}

static void on_shutdown(int index) { _exit(1); }

static int init(int index, void *robot) {
    POINTER(robot, ON_TRACK) = on_track;
    POINTER(robot, ON_RACE) = on_race;
    POINTER(robot, ON_DRIVE) = on_drive;
    POINTER(robot, ON_SHUTDOWN) = on_shutdown;
    INT(robot, ROBOT_INDEX) = index;
    return 0;
}

int funsearch(void *module) {
    const char *pipes = getenv("FUNSEARCH_PIPES");
    if (!pipes || sscanf(pipes, "%d %d %d", &control_pipe, &command_pipe, &reading_pipe) != 3) _exit(1);
    POINTER(module, MODULE_NAME) = strdup(NAME); /* TORCS frees both */
    POINTER(module, MODULE_DESCRIPTION) = strdup(NAME);
    POINTER(module, MODULE_INIT) = init;
    INT(module, MODULE_INDEX) = 0;
    return 0;
}
