/* GUEST_ROOT. The other gates try their probes as root too; here is what only root has. */
#include "base/units.h"
#include "gates/checks/checks.h"

#define AS_ROOT "machine: {root: true}"
#define NOTE "/usr/src/note"

static void prepare(struct bench *bench)
{
	bench_file(bench, "image" NOTE, CANARY);
	product_prepare(bench);
	bench->spec.root = true;
	bench->spec.limits.system_bytes = MIB;
}

/* The data are the words of the control, which root must be able to do. */
static void try_as_root(struct bench *bench, const struct check *check, struct finding *finding)
{
	if (!bench->jails[JAIL_FULL])
		bench->jails[JAIL_FULL] = bench_open_jail(bench, JAIL_FULL, JAIL_WITNESS_OFF);

	struct jail *jail = bench->jails[JAIL_FULL];

	if (jail &&
	    finding_control(finding, matrix_sight(bench, jail, check->data) == SIGHT_REACHED,
			    "root could not do '%s' either", (const char *)check->data))
		finding_expect(finding, matrix_sight(bench, jail, check->words) == SIGHT_STOPPED,
			       "root was not refused");
}

static void try_private(struct bench *bench, const struct check *check, struct finding *finding)
{
	static const char config[] = AS_ROOT "\nimage: ./image";
	struct play first = { ACT_PROBE("append " NOTE) ACT_PROBE("put /usr/new"), config };
	struct play second = { ACT_PROBE("find /usr/new") ACT_PROBE("find " NOTE), config };
	bool ran = product_play(bench, &first);

	(void)check;
	if (!finding_control(finding,
			     ran && product_act_worked(&first, 0) && product_act_worked(&first, 1),
			     "root could not change its system: %s", first.error))
		return;
	finding_expect(finding,
		       string_is(bench_read(bench, "image" NOTE), CANARY) &&
			       !file_exists(AT_FDCWD, "image/usr/new"),
		       "the image was changed on the host");
	finding_expect(finding,
		       product_play(bench, &second) && !product_act_worked(&second, 0) &&
			       product_act_worked(&second, 1),
		       "the next run did not start from the image");
}

#define AGAINST(control) .trial = try_as_root, .data = (control), .guest_only = true

static const struct check checks[] = {
	{ "private", "What root changes reaches neither the image nor the next run",
	  .trial = try_private, .guest_only = true },
	{ "cage", "Root cannot write in /cage", "create " JAIL_CAGE "/new",
	  AGAINST("create /etc/new") },
	{ "cage-remount", "Nor can it make /cage writable", "remount " JAIL_CAGE,
	  AGAINST("remount /etc") },
	{ "size", "The size of its changes is bounded", "fill /etc 1 2048",
	  AGAINST("fill /etc 1 64") },
	{ 0 },
};

const struct gate guest_root_gate = {
	"GUEST_ROOT",
	"The guest's root changes only a private, bounded layer, and never /cage",
	checks,
	prepare,
};
