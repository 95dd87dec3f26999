/* Print each target's box: cc subscribe.c -o subscribe -lzmq -ljansson && ./subscribe [ENDPOINT] */

#include <jansson.h>
#include <stdio.h>
#include <zmq.h>

static void print_targets(json_t *message) {
    json_int_t frame = json_integer_value(json_object_get(message, "frame"));
    size_t index;
    json_t *target;
    json_array_foreach(json_object_get(message, "targets"), index, target) {
        int id;
        const char *state;
        double x, y, w, h;
        if (json_unpack(target, "{s:i, s:s}", "id", &id, "state", &state) != 0) continue;
        printf("%" JSON_INTEGER_FORMAT " %d %s", frame, id, state);
        if (json_unpack(target, "{s:[FFFF]}", "box", &x, &y, &w, &h) == 0) /* null when lost */
            printf(" %g %g %g %g", x, y, w, h);
        putchar('\n');
    }
}

int main(int argc, char **argv) {
    void *socket = zmq_socket(zmq_ctx_new(), ZMQ_SUB);
    int newest_only = 1, patience_ms = 1000;
    zmq_setsockopt(socket, ZMQ_CONFLATE, &newest_only, sizeof newest_only);
    zmq_setsockopt(socket, ZMQ_RCVTIMEO, &patience_ms, sizeof patience_ms);
    zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0);
    if (zmq_connect(socket, argc > 1 ? argv[1] : "tcp://127.0.0.1:5555") != 0) {
        fprintf(stderr, "cannot connect: %s\n", zmq_strerror(zmq_errno()));
        return 1;
    }
    zmq_msg_t text;
    zmq_msg_init(&text);
    for (;; fflush(stdout)) {
        if (zmq_msg_recv(&text, socket, 0) < 0) {
            puts("the daemon is away");
            continue;
        }
        json_t *message = json_loadb(zmq_msg_data(&text), zmq_msg_size(&text), 0, NULL);
        print_targets(message);
        json_decref(message);
    }
}
