"""The class names of the public datasets, in their official order."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(" ".join(name.split()) for name in text.split(","))


SBU = _names(
    "approaching, departing, kicking, pushing, shaking hands, hugging, exchanging, punching"
)
NW_UCLA = _names("""
    pick up with one hand, pick up with two hands, drop trash, walk around, sit down, stand up,
    donning, doffing, throw, carry
""")
UTD_MHAD = _names("""
    swipe left, swipe right, wave, clap, throw, cross arms, basketball shoot, draw x,
    draw circle clockwise, draw circle counter-clockwise, draw triangle, bowling, boxing,
    baseball swing, tennis swing, arm curl, tennis serve, push, knock, catch, pick up and throw,
    jog, walk, sit to stand, stand to sit, lunge, squat
""")
NTU = _names("""
    drink water, eat, brush teeth, brush hair, drop, pick up, throw, sit down, stand up, clap,
    read, write, tear paper, put on jacket, take off jacket, put on shoe, take off shoe,
    put on glasses, take off glasses, put on hat, take off hat, cheer up, wave hand,
    kick something, reach into pocket, hop on one foot, jump up, phone call,
    play with phone or tablet, type on keyboard, point at something, take selfie, check watch,
    rub hands, nod or bow, shake head, wipe face, salute, put palms together, cross hands in front,
    sneeze or cough, stagger, fall, touch head (headache), touch chest (chest pain),
    touch back (backache), touch neck (neck ache), nausea or vomiting, fan self,
    punch or slap person, kick person, push person, pat person on back, point at person, hug,
    give something, touch person's pocket, shake hands, walk towards each other, walk apart,
    put on headphones, take off headphones, shoot at basket, bounce ball, swing tennis bat,
    juggle table tennis balls, hush, flick hair, thumb up, thumb down, OK sign, victory sign,
    staple book, count money, cut nails, cut paper, snap fingers, open bottle, sniff, squat down,
    toss coin, fold paper, ball up paper, play magic cube, apply cream to face,
    apply cream to back of hand, put on bag, take off bag, put something in bag,
    take something out of bag, open box, move heavy object, shake fist, throw up hat,
    raise both hands, cross arms, arm circles, arm swings, run on the spot, butt kicks,
    cross toe touch, side kick, yawn, stretch, blow nose, hit person with object,
    wield knife at person, knock person over, grab person's things, shoot person with gun,
    step on foot, high five, toast and drink, carry something together, photograph person,
    follow person, whisper in ear, exchange things, support person by hand, rock-paper-scissors
""")
