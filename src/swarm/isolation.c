/* All that this program does is link, or fail to: see meson.build. */
int main(void)
{
	return 0;
}
