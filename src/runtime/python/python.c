#include "runtime/python/python.h"

#include "runtime/python/code.h"
#include "runtime/python/stack.h"
#include "runtime/python/tasks.h"

static struct error *attach(const struct runtime_process *process, void **state)
{
	const struct python_layout *layout = process->layout;
	struct python *python = malloc(sizeof *python);

	TRY_ALLOC(python);
	*python = (struct python){process, layout, &layout->at, process->memory,
				  .codes = {&python_code_reader, python, process}};
	*state = python;
	return NULL;
}

static void detach(void *state)
{
	struct python *python = state;

	code_cache_deinit(&python->codes);
	u64_map_deinit(&python->threads);
	u64_map_deinit(&python->owners);
	free(python);
}

static bool capture(void *state, const struct still_thread *thread, struct capture *result)
{
	return python_capture(state, thread, result);
}

static bool name(void *state, struct capture *result)
{
	return python_name(state, result);
}

static struct error *list_tasks(void *state, task_visitor *visit, void *context)
{
	return python_list_tasks(state, visit, context);
}

static const struct role_rule roles[] = {
	{"_PyEval_EvalFrameDefault", ROLE_LOOP},
	{"_TAIL_CALL_*", ROLE_STEP},

	/* Every other lock of the interpreter's is a semaphore. */
	{"pthread_cond_*wait", ROLE_LOCK},
	{"take_gil", ROLE_LOCK},

	{"_PyEval_Eval*", ROLE_CALL},
	{"_PyEval_Vector", ROLE_CALL},
	{"PyEval_Eval*", ROLE_CALL},
	{"*[Vv]ector[Cc]all*", ROLE_CALL},
	{"PyObject_Call*", ROLE_CALL},
	{"_PyObject_*Call*", ROLE_CALL},
	{"_Py_*Call*_StackRef*", ROLE_CALL},
	{"call_function", ROLE_CALL},
	{"cfunction_call", ROLE_CALL},
	{"do_call_core", ROLE_CALL},
	{"function_code_fastcall", ROLE_CALL},
	{"gen_iternext", ROLE_CALL},
	{"gen_send*", ROLE_CALL},
	{"object_vacall", ROLE_CALL},
	{"slot_*", ROLE_CALL},
	{"type_call", ROLE_CALL},
	{"PyIter_Send", ROLE_CALL},
	{"PyGen_am_send", ROLE_CALL},
	{0},
};

const struct runtime python_runtime = {
	.language = LANGUAGE_PYTHON,
	.signature = "PyCode_Type",
	.section = ".PyRuntime",
	.detect = python_detect,
	.attach = attach,
	.detach = detach,
	.list_tasks = list_tasks,
	.samples_tasks = true,
	.capture = capture,
	.name = name,
	.roles = roles,
	.lock_wait = "[GIL wait]",
};
