# The darknet command in this process, with Python's codec and Python's own commands.

cdef extern from "Python.h":
    void PyErr_SetInterrupt()

cdef object host = None
cdef dn_codec python_codec = dn_codec(decode, encode_jpeg)


cdef dn_status report(problem, dn_error *err) noexcept:
    cdef bytes message = str(problem).encode(errors="replace")
    return dn_fail(err, DN_ERROR_IMAGE, "%s", <const char *>message)


cdef dn_status decode(const void *data, size_t size, dn_image *image, dn_error *err) noexcept with gil:
    cdef Pixels source
    try:
        from pydarknet import _codec

        array = np.ascontiguousarray(_codec.decode((<const char *>data)[:size]))
        source = Pixels(array, True)
    except KeyboardInterrupt:  # it is raised again once the C code has given up
        PyErr_SetInterrupt()
        return dn_fail(err, DN_ERROR_IMAGE, "interrupted")
    except Exception as problem:
        return report(problem, err)
    if dn_image_create(source.image.width, source.image.height, source.image.channels, source.image.type, image, err):
        return err.status
    memcpy(image.data, source.image.data, source.held.len)
    image.bgr = True
    return DN_OK


cdef dn_status encode_jpeg(const dn_image *image, void **data, size_t *size, dn_error *err) noexcept with gil:
    cdef bytes encoded
    try:
        from pydarknet import _codec

        encoded = _codec.encode(view(image.buffer, image.data, np.uint8, (image.height, image.width, 3)), ".jpg")
    except Exception as problem:
        return report(problem, err)
    size[0] = len(encoded)
    data[0] = malloc(size[0])
    if not data[0]:
        return dn_fail_memory(err, "the JPEG")
    memcpy(data[0], <const char *>encoded, size[0])
    return DN_OK


cdef int hand_over(int argc, char **argv) noexcept with gil:
    try:
        return host.run([os.fsdecode(<bytes>argv[i]) for i in range(1, argc)])
    except BaseException as problem:
        host.problem = problem
        return 1


def run_command(list arguments, python_side):
    global host
    host = python_side
    cdef _Strings argv = _Strings([b"darknet", *arguments])
    cdef int argc = len(arguments) + 1, status
    with nogil:
        status = dn_cli_main(argc, argv.items, &python_codec, hand_over)
    return status
