/*
 * A TEST DOUBLE of libnvidia-ml.so.1, without which UCX's CUDA module does not load. UCX links this one function and
 * looks up the rest. Finding none, it concludes that there is no NVLink.
 */
const char *nvmlErrorString(int result);

const char *nvmlErrorString(int result)
{
    (void)result;
    return "not in the test double";
}
