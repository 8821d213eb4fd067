/*
 * Keeps a repository's own rules, such as "*.log" or "* text=auto", away from the evidence in a
 * runs folder that is committed to it.
 *
 * Promises: it replaces no file, and speaks only of our names, since the folder may be a project's.
 *           A repository that ignores the whole folder still does.
 */
#pragma once

/* A failure costs no evidence here, so it is not reported. */
void for_git_prepare(const char *runs_dir);
